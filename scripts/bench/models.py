"""Time weights on images and on a clip, beside Ultralytics' own loop."""

from __future__ import annotations

import os
import shutil
import tempfile
from itertools import cycle
from pathlib import Path

import matplotlib

from bench.timing import agree, command, paired, program, row, run

IMGSZ = 640


def time_weights(
    work: Path, weights: str, images: Path | None, clip: Path | None, device: str, rounds: int
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=work) as root:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=root)
        sources = {"one clip": clip} if clip else {}
        for count in (1000, 8) if images else ():
            sources[f"{count:,} images"] = _repeated(images, count, Path(root, str(count)))
        fresh = ["sh", "-c", 'exec "$@" --cache-dir "$(mktemp -d -p "$0")"', root]
        settings = ("--imgsz", IMGSZ, "--device", device, "--out", f"{root}/out.parquet", "--json")
        for name, source in sources.items():
            ours, loop = paired(
                fresh + command("predict", source, weights, *settings),
                program("predict_loop", weights, source, IMGSZ, device),
                rounds=rounds,
            )
            # A GPU rounds a batch otherwise, which moves a few scores across the floor.
            within = 0 if device == "cpu" else loop.answer["detections"] / 500
            agree(ours.answer["detections"], loop.answer["detections"], within)
            row(f"`predict`, {name}", ours, "a bare loop", loop)


def time_watch(work: Path, weights: str, data: Path) -> None:
    with tempfile.TemporaryDirectory(dir=work) as root:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=root)
        (config := Path(root, "Ultralytics")).mkdir()
        font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
        shutil.copy(font, config / "Arial.ttf")
        # Training writes a cache into the dataset, so it gets a copy.
        copy = shutil.copytree(data.parent, Path(root, "data"), copy_function=shutil.copyfile)
        ours, whole = run(
            program("watched_validation", weights, copy / data.name, root)
        ).answer.values()
        print(
            f"| `watch`, an epoch | {ours:.3f} s | validation: {whole:.2f} s | {ours / whole:.3g} |"
        )


def _repeated(images: Path, count: int, folder: Path) -> Path:
    folder.mkdir()
    for number, path in zip(range(count), cycle(sorted(images.iterdir()))):
        shutil.copyfile(path, folder / f"{number:04}{path.suffix}")
    return folder
