"""The folder of an Ultralytics training run: its dataset, its image size and its checkpoints."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from fpeval.core.errors import InputError
from fpeval.core.installed import package_folder
from fpeval.core.options import PathLike
from fpeval.read.documents import read_yaml
from fpeval.read.images import posix


def is_training_run(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and Path(path, "args.yaml").is_file()


class TrainingRun(NamedTuple):
    folder: Path
    data: Path
    imgsz: int | None

    @classmethod
    def read(cls, path: object) -> TrainingRun:
        if not is_training_run(path):
            raise InputError(
                f"Give DATA and PRED, or a training run's folder; {path} has no args.yaml."
            )
        folder = Path(str(path))
        arguments = read_yaml(folder / "args.yaml")
        written = posix(str(arguments.get("data", "")))
        size = str(arguments.get("imgsz"))
        # A relative path is from where training was started, which is usually above the run.
        places = [base / written for base in (*folder.absolute().parents, Path())]
        places += _bundled(written)
        if not (written and (data := next(filter(Path.exists, places), None))):
            raise InputError(
                f"{folder} was trained on {written!r}, which is not there. Give DATA before it."
            )
        return cls(folder, Path(os.path.normpath(data)), int(size) if size.isdecimal() else None)

    @property
    def best(self) -> Path:
        found = [self.folder / "weights" / name for name in ("best.pt", "last.pt")]
        if weights := next(filter(Path.is_file, found), None):
            return weights
        raise InputError(f"{self.folder} has no weights/best.pt.")

    @property
    def epochs(self) -> list[Path]:
        """The checkpoints that `save_period` left, then the last and the best."""
        saved = [
            p for p in self.folder.glob("weights/epoch*.pt") if re.fullmatch(r"epoch\d+", p.stem)
        ]
        ends = (self.folder / "weights" / name for name in ("last.pt", "best.pt"))
        return [*sorted(saved, key=lambda path: int(path.stem[5:])), *filter(Path.is_file, ends)]


def _bundled(written: str) -> list[Path]:
    """A name such as `coco8.yaml` means a file that comes with Ultralytics."""
    package = package_folder()
    folder, _, name = written.rpartition("/")
    if package is None or (folder and not folder.endswith("cfg/datasets")):
        return []
    return [package / "cfg" / "datasets" / f"{name}{suffix}" for suffix in ("", ".yaml")]


def run_folder_of(weights: PathLike) -> Path | None:
    """Training keeps its checkpoints, and exports of them, in the run's `weights`."""
    folder = Path(os.path.abspath(weights)).parent
    return folder.parent if folder.name == "weights" and is_training_run(folder.parent) else None


def trained_classes(weights: PathLike) -> list[int] | None:
    """The dataset's classes that training kept, where its run says that it left some out."""
    folder = run_folder_of(weights)
    written = read_yaml(folder / "args.yaml").get("classes", "") if folder else ""
    return [int(index) for index in re.findall(r"\d+", str(written))] or None
