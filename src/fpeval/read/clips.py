"""Video files: their frames, and the time that each one stands for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.parallel import progress
from fpeval.core.tables import Images, Timing, objects
from fpeval.read.images import VIDEO_SUFFIXES, absolute, images_at, list_files


def list_clips(path: Path) -> Images:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if not (paths := [absolute(path)] if path.is_file() else list_files(path, VIDEO_SUFFIXES)):
        raise InputError(f"{path} holds no videos.")
    clips = images_at(paths, path.parent if path.is_file() else path)
    return replace(clips, timings=np.full(len(paths), None), unreadable=np.zeros(len(paths), bool))


def timed(clips: Images, stride: int) -> Images:
    """The clips with their timings, which takes decoding them."""
    timings = []
    for path in progress(clips.paths or [], "Timing clips", len(clips)):
        clip = Clip(path, stride)
        for _ in clip.frames(pixels=False):
            pass
        timings.append(clip.timing())
    unreadable = np.array([len(timing.edges) < 2 for timing in timings])
    return replace(clips, timings=objects(timings), unreadable=unreadable)


class Clip:
    """Decodes a clip once, keeping the last of every `stride` frames, as Ultralytics does."""

    def __init__(self, path: str, stride: int) -> None:
        self.path, self.stride = path, stride
        self.times: list[float] = []
        self.fps = self.promised = 0.0

    def frames(self, *, pixels: bool = True) -> Iterator[Any]:
        import cv2

        capture = cv2.VideoCapture(self.path)
        try:
            self.fps, self.promised = (
                capture.get(cv2.CAP_PROP_FPS),
                capture.get(cv2.CAP_PROP_FRAME_COUNT),
            )
            while capture.grab():
                time, due = (
                    capture.get(cv2.CAP_PROP_POS_MSEC) / 1000,
                    (len(self.times) + 1) % self.stride == 0,
                )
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
        times, interval = np.array(self.times), 1 / self.fps if self.fps > 0 else 0.0
        # Some frames carry no time, as when a decoder flushes its last few.
        for frame in np.flatnonzero(times[1:] <= np.maximum.accumulate(times)[:-1]) + 1:
            times[frame] = times[frame - 1] + interval
        times = np.maximum.accumulate(times) - times[:1]
        starts = times[self.stride - 1 :: self.stride].copy()
        if not len(starts):
            return Timing(starts, False)
        starts[0] = 0
        last = times[-1] - times[-2] if len(times) > 1 else interval
        return Timing(np.append(starts, times[-1] + last), self.truncated)

    @property
    def truncated(self) -> bool:
        """Some containers only estimate their frames from their length, so both must fall short."""
        slack = self.promised - 1.5
        return bool(len(self.times) < slack and np.ptp(self.times) * self.fps + 1 < slack)
