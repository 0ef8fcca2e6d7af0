"""Time weights on images and on a clip, beside Ultralytics' own loop."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import cv2
import matplotlib
import numpy as np

from bench.timing import agree, command, paired, program, row, run

IMGSZ = 640


def time_weights(
    work: Path, weights: str, images: Path | None, clip: Path | None, device: str, rounds: int
) -> None:
    with _offline_folder(work) as root:
        sources = {"one clip": clip} if clip else {}
        for count in (1000, 8) if images else ():
            sources[f"{count:,} images"] = _repeated(images, count, root / str(count))
        for name, source in sources.items():
            *ours, loop = paired(
                _predict(root, source, weights, IMGSZ, device),
                program("fpeval_predict", weights, source, IMGSZ, device, root),
                program("predict_loop", weights, source, IMGSZ, device),
                rounds=rounds,
            )
            # A GPU rounds a batch otherwise, which moves a few scores across the floor.
            within = 0 if device == "cpu" else loop.answer["detections"] / 500
            for title, timing in zip((f"`predict`, {name}", "The same, Python"), ours, strict=True):
                agree(timing.answer["detections"], loop.answer["detections"], within)
                row(title, timing, "a bare loop", loop)


def time_long_clip(work: Path, weights: str, clip: Path, device: str) -> None:
    """For its memory. Small frames make it quick, and leave the detections the larger part."""
    capture, frames, timings = cv2.VideoCapture(str(clip)), [], []
    while (frame := capture.read()[1]) is not None:
        frames.append(cv2.resize(frame, (160, 96)))
    with _offline_folder(work) as root:
        for times in (1, 10):
            path = root / f"{times}.avi"
            writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 96))
            for frame in frames * times:
                writer.write(frame)
            writer.release()
            timings.append(run([*_predict(root, path, weights, 160, device), "--floor", "0"]))
    short, long = timings
    row(f"`predict`, {long.answer['detections']:,} detections in a clip", long, "a tenth", short)


def time_decoding(work: Path, weights: str, images: Path) -> None:
    """What a second model would save, if it did not decode each image again."""
    picture = cv2.imread(str(min(images.iterdir())))
    with _offline_folder(work) as root:
        for width, height in ((640, 480), (1920, 1080), (4000, 3000)):
            tiles = height // picture.shape[0] + 1, width // picture.shape[1] + 1, 1
            cv2.imwrite(path := str(root / "one.jpg"), np.tile(picture, tiles)[:height, :width])
            decode, both = run(program("decoding", weights, path, IMGSZ)).answer.values()
            _share(f"Decoding a JPEG of {width}x{height}", decode, "with the model", both)


def time_watch(work: Path, weights: str, data: Path) -> None:
    for times in (1, 10):
        with _offline_folder(work) as root:
            (config := root / "Ultralytics").mkdir()
            font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
            shutil.copy(font, config / "Arial.ttf")
            # Training writes a cache into the dataset, so it gets a copy.
            copy = shutil.copytree(data.parent, root / "data", copy_function=shutil.copyfile)
            for path in list(copy.glob("*/val/*")):
                for number in range(1, times):
                    shutil.copyfile(path, path.with_stem(f"{path.stem}-{number}"))
            count = len(list(copy.glob("images/val/*")))
            timing = run(program("watched_validation", weights, copy / data.name, root))
            ours, whole = timing.answer.values()
            _share(f"`watch`, an epoch of {count:,} images", ours, "validation", whole)


@contextmanager
def _offline_folder(work: Path) -> Iterator[Path]:
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as root:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=root)
        yield Path(root)


def _predict(root: Path, source: Path, weights: str, imgsz: int, device: str) -> list[str]:
    with_empty_cache = ["sh", "-c", 'exec "$@" --cache-dir "$(mktemp -d -p "$0")"', str(root)]
    settings = ("--imgsz", imgsz, "--device", device, "--out", root / "out.parquet", "--json")
    return with_empty_cache + command("predict", source, weights, *settings)


def _share(what: str, part: float, whole_name: str, whole: float) -> None:
    print(
        f"| {what} | {part:.3f} s | {whole_name}: {whole:.3f} s | {part / whole:.3g} |", flush=True
    )


def _repeated(images: Path, count: int, folder: Path) -> Path:
    folder.mkdir()
    for number, path in zip(range(count), cycle(sorted(images.iterdir()))):
        shutil.copyfile(path, folder / f"{number:04}{path.suffix}")
    return folder
