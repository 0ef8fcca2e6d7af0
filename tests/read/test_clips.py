"""Clips whose headers do not match their frames."""

import struct

import av
import numpy as np
import pytest
from scenes import G, inside, text_run, write, write_clip

import fpeval


def encode(path, audio_seconds=0):
    """100 frames at 10 a second."""
    wide = np.random.default_rng(0).integers(255, size=(64, 164, 3), dtype=np.uint8)
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", rate=10, width=64, height=64, gop_size=50)
        audio = audio_seconds and file.add_stream("aac", rate=8000, layout="mono")
        for n in range(100):
            file.mux(video.encode(av.VideoFrame.from_ndarray(wide[:, n : n + 64].copy())))
        file.mux(video.encode())
        if audio:
            silence = np.zeros((1, 8000 * audio_seconds), np.int16)
            sound = av.AudioFrame.from_ndarray(silence, layout="mono")
            sound.sample_rate, sound.pts = 8000, 0
            file.mux(audio.encode(sound) + audio.encode())
    return path


def read(clip):
    result = fpeval.video(clip, text_run(clip.parent / "run", {}), all_negative=True)
    return result.points[None].events.target_free_hours * 3600, bool(
        inside(result).timeline.truncated
    )


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_longer_audio_is_no_truncation(tmp_path, suffix):
    assert read(encode(tmp_path / f"a.{suffix}", 15)) == (pytest.approx(10), False)


def test_nor_is_a_cut_without_re_encoding(tmp_path):
    with av.open(encode(tmp_path / "a.mp4")) as whole, av.open(tmp_path / "cut.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in whole.demux():
            if packet.dts is not None:
                shift = int(2 / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - shift,
                    packet.dts - shift,
                    stream,
                )
                cut.mux(packet)
    assert read(tmp_path / "cut.mp4") == (pytest.approx(8), False)


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_file_that_lost_its_end_is(tmp_path, suffix):
    data = encode(tmp_path / f"a.{suffix}").read_bytes()
    seconds, truncated = read(write(tmp_path / f"a.{suffix}", data[: len(data) * 3 // 4]))
    assert truncated
    assert seconds < 8


def test_text_covers_only_the_frames_that_ultralytics_read(tmp_path):
    from ultralytics.data.loaders import LoadImagesAndVideos

    data = bytearray(write_clip(tmp_path / "a.avi", 100).read_bytes())
    for header, offset in ((b"avih", 24), (b"strh", 40)):
        struct.pack_into("<I", data, data.index(header) + offset, 50)
    clip = write(tmp_path / "a.avi", bytes(data))
    assert len(list(LoadImagesAndVideos(str(clip)))) == 50
    pred = text_run(tmp_path / "run", {"a_5": [(0, G, 0.9)], "a_45": [(0, G, 0.9)]})
    events = fpeval.video(clip, pred, all_negative=True).points[None].events
    assert events.false / events.target_free_hours == pytest.approx(1440)
