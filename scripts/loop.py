"""Run the whole loop of docs/training.md on the digit scenes, and print each command's output.

It composes the fixtures again with their train split, and trains three models. `control` gets the
same further epochs as `mined`, without the mined images.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from make_fixtures import TRAINING, write_dataset

EPOCHS, MORE_EPOCHS = 20, 10


def fpeval(command: str) -> None:
    print(f"\n$ fpeval {command}", flush=True)
    subprocess.run([sys.executable, "-m", "fpeval", *command.split()], check=False)


def train(name: str, start: str, data: str, epochs: int, device: str) -> None:
    from ultralytics import YOLO

    given = {"data": data, "epochs": epochs, "device": device, "val": True}
    YOLO(start).train(project=Path("runs/detect").resolve(), name=name, **TRAINING | given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    os.chdir(work := Path(tempfile.mkdtemp()))
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ.update(YOLO_CONFIG_DIR=str(work), FPEVAL_CACHE=str(work / "cache"))
    (work / "Ultralytics").mkdir()
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, work / "Ultralytics/Arial.ttf")
    write_dataset(work / "digits")
    data = Path("digits/data.yaml")
    data.write_text("train: images/train\n" + data.read_text())

    train("train", "yolo26n.yaml", str(data), EPOCHS, device)
    fpeval("evaluate runs/detect/train --class 9 --out first")
    fpeval("mine runs/detect/train --class 9 --trust-labels --out hard")
    for name, on in (("mined", "hard/combined.yaml"), ("control", str(data))):
        train(name, "runs/detect/train/weights/best.pt", on, MORE_EPOCHS, device)
    for baseline in ("train", "control"):
        runs = f"runs/detect/{baseline} runs/detect/mined"
        fpeval(f"compare {data} {runs} --class 9 --max-fpr 0.05")
    fpeval(f"sweep {data} runs/detect/mined --class 9 --max-fpr 0.05 --split test --out ship")


if __name__ == "__main__":
    main()
