"""Remake fixtures/: compose digit scenes, train YOLO26n on the CPU and save what it predicts.

Run it in an environment with the `yolo` and `dev` extras. The weights stay in the work folder.
"""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from sklearn.datasets import load_digits

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SIZE = 96
SCENES = {"train": 1600, "val": 240, "test": 240}
EPOCHS = {"v1": 7, "v2": 20}
TRAINING = {
    "imgsz": SIZE, "batch": 32, "nbs": 32, "optimizer": "AdamW", "lr0": 0.003, "warmup_epochs": 1,
    "warmup_bias_lr": 0.0, "mosaic": 0.0, "fliplr": 0.0, "scale": 0.2, "device": "cpu",
    "workers": 0, "cache": "ram", "amp": False, "val": False, "plots": False, "seed": 0,
}  # fmt: skip
FLOOR = 0.01
# Light in each camera's scenes, and how far the ink stands out from it.
CAMERAS = {"day": (205, -165), "dusk": (125, -85), "night": (45, 120)}


def clutter(rng: np.random.Generator) -> Any:
    """Stray arcs and loops, which look enough like writing to cause false alarms."""
    canvas = Image.new("L", (SIZE, SIZE))
    for _ in range(rng.integers(1, 6)):
        corner, start = rng.uniform(0, SIZE - 16, 2), rng.uniform(0, 360)
        bounds = [*corner, *(corner + rng.uniform(10, 34, 2))]
        ImageDraw.Draw(canvas).arc(bounds, start, start + rng.uniform(90, 360), 255, 5)
    return np.array(canvas.filter(ImageFilter.GaussianBlur(1.6))) / 255


def compose(
    rng: np.random.Generator, glyphs: Any, digits: Any, camera: str
) -> tuple[Image.Image, str]:
    """Draw up to four digits in separate quarters of a shaded scene; give it with its labels."""
    light, ink = CAMERAS[camera]
    shade = Image.fromarray(rng.normal(light, 14, (5, 5)).astype(np.float32))
    scene = np.array(shade.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
    scene += clutter(rng) * ink * rng.uniform(0.4, 0.9)
    odds = np.where(digits == 9, 2.5, 1.0)
    rows = ""
    for quarter in rng.permutation(4)[: rng.choice(5, p=[0.08, 0.17, 0.3, 0.3, 0.15])]:
        pick = rng.choice(len(digits), p=odds / odds.sum())
        height = int(rng.integers(22, 44))
        width = round(height * 0.75)
        glyph = Image.fromarray(glyphs[pick][:, 1:7].astype(np.float32) / 16)
        strokes = np.array(glyph.resize((width, height), Image.Resampling.BICUBIC)).clip(0, 1)
        x = quarter % 2 * SIZE // 2 + rng.integers(SIZE // 2 - width + 1)
        y = quarter // 2 * SIZE // 2 + rng.integers(SIZE // 2 - height + 1)
        scene[y : y + height, x : x + width] += strokes * ink * rng.uniform(0.4, 1)
        box = np.array([x + width / 2, y + height / 2, width, height]) / SIZE
        rows += f"{digits[pick]} {' '.join(f'{value:.6f}' for value in box)}\n"
    return Image.fromarray(scene.clip(0, 255).astype(np.uint8)), rows


def write_dataset(root: Path) -> None:
    rng = np.random.default_rng(9)
    source = load_digits()
    # No handwritten digit appears in two splits.
    pools = np.split(rng.permutation(len(source.target)), [1000, 1400])
    metadata = "image,camera\n"
    for (split, count), pool in zip(SCENES.items(), pools, strict=True):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for number in range(count):
            camera = str(rng.choice(list(CAMERAS)))
            scene, rows = compose(rng, source.images[pool], source.target[pool], camera)
            stem = f"{split}_{number:04d}"
            scene.save(root / "images" / split / f"{stem}.jpg", quality=80, optimize=True)
            if rows:
                (root / "labels" / split / f"{stem}.txt").write_text(rows)
            if split != "train":
                metadata += f"{stem}.jpg,{camera}\n"
    (root / "cameras.csv").write_text(metadata)
    names = [str(digit) for digit in range(10)]
    (root / "data.yaml").write_text(f"val: images/val\ntest: images/test\nnames: {names}\n")


def train_and_predict(work: Path) -> None:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(work))
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, USER_CONFIG_DIR / "Arial.ttf")
    data = work / "digits" / "train.yaml"
    data.write_text("train: images/train\n" + data.with_name("data.yaml").read_text())
    YOLO("yolo26n.yaml").train(
        data=str(data), project=str(work), name="train", epochs=EPOCHS["v2"],
        save_period=EPOCHS["v1"], **TRAINING,
    )  # fmt: skip
    for version, checkpoint in (("v1", f"epoch{EPOCHS['v1']}.pt"), ("v2", "last.pt")):
        for split in ("val", "test"):
            YOLO(work / "train" / "weights" / checkpoint).predict(
                work / "digits" / "images" / split, conf=FLOOR, save_txt=True, save_conf=True,
                project=str(work / "runs" / version), name=f"predict-{split}", verbose=False,
            )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="a new folder for the weights and training set")
    work = (parser.parse_args().work or Path(tempfile.mkdtemp())).resolve()
    write_dataset(work / "digits")
    train_and_predict(work)
    for folder in ("digits", "runs"):
        shutil.rmtree(FIXTURES / folder, ignore_errors=True)
        shutil.copytree(
            work / folder, FIXTURES / folder, ignore=shutil.ignore_patterns("train*", "*.cache")
        )


if __name__ == "__main__":
    main()
