"""Video files: their frames, and the time that each one stands for."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.machine import require_opencv
from fpeval.core.parallel import progress
from fpeval.core.tables import Images, Timing, objects
from fpeval.read.documents import read_bytes
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    absolute,
    images_at,
    list_files,
    suffix_of,
)

_MATROSKA = bytes.fromhex("1a45dfa3")
_SEGMENT = bytes.fromhex("18538067")
# A header's count of frames may be worked out from the duration, and be off by one.
_FRAMES_OFF = 1.5


def holds_clips(path: Path) -> bool:
    """Whether it is a video, or a folder that has videos and is no dataset of images."""
    if not path.is_dir():
        return suffix_of(path.name) in VIDEO_SUFFIXES
    return bool(list_files(path, VIDEO_SUFFIXES)) and not list_files(
        path, IMAGE_SUFFIXES | {".yaml"}
    )


def list_clips(path: Path) -> Images:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if not (paths := [absolute(path)] if path.is_file() else list_files(path, VIDEO_SUFFIXES)):
        raise InputError(f"{path} holds no videos.")
    clips = images_at(paths, path.parent if path.is_file() else path)
    return replace(clips, timings=np.full(len(paths), None), unreadable=np.zeros(len(paths), bool))


def timed(clips: Images, stride: int) -> Images:
    """The clips with their sizes and timings, which takes decoding them."""
    timings = []
    sizes = []
    for path in progress(clips.paths or [], "Timing clips", len(clips)):
        clip = Clip(path, stride)
        for _ in clip.frames(pixels=False):
            pass
        timings.append(clip.timing())
        sizes.append(_frame_size(path))
    unreadable = np.array([len(timing.edges) < 2 for timing in timings])
    return replace(clips, sizes=np.array(sizes), timings=objects(timings), unreadable=unreadable)


def _frame_size(path: str) -> tuple[float, float]:
    """A decoded frame's, since a header gives the size before any rotation."""
    for _, frame in frames_at(path, {0}):
        return float(frame.shape[1]), float(frame.shape[0])
    return np.nan, np.nan


class Clip:
    """Decodes a clip once, keeping the last of every `stride` frames, as Ultralytics does."""

    def __init__(self, path: str, stride: int) -> None:
        self.path = path
        self.stride = stride
        self.times: list[float] = []
        self.fps = self.promised = 0.0

    def frames(self, *, pixels: bool = True) -> Iterator[Any]:
        require_opencv()
        import cv2

        capture = cv2.VideoCapture(self.path)
        try:
            self.fps = capture.get(cv2.CAP_PROP_FPS)
            self.promised = capture.get(cv2.CAP_PROP_FRAME_COUNT)
            while capture.grab():
                time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                due = (len(self.times) + 1) % self.stride == 0
                decoded, frame = capture.retrieve() if due and pixels else (True, None)
                if not decoded:
                    return
                self.times.append(time)
                if due:
                    yield frame
        finally:
            capture.release()

    def timing(self) -> Timing:
        """Together, the kept frames stand for all that was decoded."""
        times = np.array(self.times)
        interval = 1 / self.fps if self.fps > 0 else 0.0
        # Some frames carry no time, as when a decoder flushes its last few.
        for frame in np.flatnonzero(times[1:] <= np.maximum.accumulate(times)[:-1]) + 1:
            times[frame] = times[frame - 1] + interval
        times = np.maximum.accumulate(times) - times[:1]
        starts = times[self.stride - 1 :: self.stride].copy()
        if not len(starts):
            return Timing(starts, False)
        starts[0] = 0
        last = times[-1] - times[-2] if len(times) > 1 else interval
        return Timing(
            np.append(starts, times[-1] + last),
            self.truncated,
            int(max(self.promised, 0) / self.stride),
        )

    @property
    def truncated(self) -> bool:
        """A whole clip can give fewer frames than it promises, too: its audio may be longer, or it
        was cut without re-encoding and hides some. So the file itself must have lost its end.
        """
        if len(self.times) >= self.promised - _FRAMES_OFF:
            return False
        start = read_bytes(self.path, 256)
        if start.startswith(_MATROSKA):
            # Its segment states its length in 8 bytes, all ones while it is being written.
            length = start.partition(_SEGMENT + b"\x01")[2][:7]
            return length != b"\xff" * 7 and int.from_bytes(length, "big") > os.path.getsize(
                self.path
            )
        counts_frames = start.startswith(b"RIFF") or start[4:8] in (b"ftyp", b"moov", b"mdat")
        fills_its_time = np.ptp(self.times) * self.fps + 1 >= self.promised - _FRAMES_OFF
        return (
            counts_frames and not fills_its_time and self._packets() < self.promised - _FRAMES_OFF
        )

    def _packets(self) -> int:
        import cv2

        capture = cv2.VideoCapture(self.path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        count = sum(iter(capture.grab, False))
        capture.release()
        return count


def frames_at(path: str, wanted: Collection[int]) -> Iterator[tuple[int, Any]]:
    """Frames by their number. They are counted while decoding, as seeking lands on other ones."""
    require_opencv()
    import cv2

    capture = cv2.VideoCapture(path)
    try:
        for number in range(max(wanted, default=-1) + 1):
            if not capture.grab():
                return
            if number in wanted and (frame := capture.retrieve()[1]) is not None:
                yield number, frame
    finally:
        capture.release()
