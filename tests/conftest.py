import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image
from scenes import DIGITS, ROOT, write, write_clip

from fpeval.cli.main import main


def pytest_configure(config):
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")


@pytest.fixture(scope="session", autouse=True)
def private_ultralytics_settings(tmp_path_factory):
    """Ultralytics gets a settings folder of its own, with a font so that it fetches none."""
    home = tmp_path_factory.mktemp("yolo")
    (home / "Ultralytics").mkdir()
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, home / "Ultralytics/Arial.ttf")
    os.environ["YOLO_CONFIG_DIR"] = str(home)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FPEVAL_CACHE", str(tmp_path / ".cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        outcome = Outcome(status, *capsys.readouterr())
        assert "Traceback" not in outcome.err, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def real():
    """The folder of public data sets that `tests/test_real_data.py` describes."""
    if not (folder := os.environ.get("FPEVAL_REAL_DATA")):
        pytest.skip("FPEVAL_REAL_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """An untrained YOLO26n whose scores spread over 0..1 and depend on the image."""
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    model = DetectionModel("yolo26n.yaml", nc=10, verbose=False)
    model.names = {index: str(index) for index in range(10)}
    model.args, model.task = {"imgsz": 96, "task": "detect"}, "detect"
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        scenes = sorted((DIGITS.parent / "images/val").iterdir())[:64]
        pixels = np.stack([np.array(Image.open(path).convert("RGB")) for path in scenes])
        model.train()(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255)
        for branch in (*model.model[-1].cv3, *model.model[-1].one2one_cv3):
            branch[-1].weight *= 4
            branch[-1].bias.fill_(-5)
        for branch in (*model.model[-1].cv2, *model.model[-1].one2one_cv2):
            branch[-1].weight.zero_()
    path = tmp_path_factory.mktemp("model") / "tiny.pt"
    torch.save({"model": model.eval(), "train_args": model.args}, path)
    assert YOLO(path).task == "detect"
    return path


@pytest.fixture
def project(tmp_path, monkeypatch, weights):
    """The files that the manual takes a reader to have."""
    for folder in ("fixtures", "configs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for name in ("best.pt", "old.pt", "new.pt"):
        shutil.copy(weights, tmp_path / name)
    for split, first in (("train", 0), ("val", 4), ("", 8)):
        for source in sorted(DIGITS.parent.glob("*/val/*")):
            if first <= int(source.stem[4:]) < first + 4 and (split or source.suffix == ".jpg"):
                folder = f"{source.parts[-3]}/{split}" if split else "empty-scenes"
                write(tmp_path / folder / source.name, source.read_bytes())
    write(tmp_path / "data.yaml", f"train: images/train\nval: images/val\nnames: {list(range(10))}")
    write_clip(tmp_path / "clips/yard.avi", 20)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        # Without a system Chromium, this takes the one from `playwright install chromium`.
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
