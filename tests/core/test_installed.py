"""The installed Ultralytics, of whatever version."""

import sys

import pytest
from scenes import DIGITS, write

import fpeval


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The two files of a release that are read. Nothing of it may be imported."""

    def install(version, defaults):
        write(
            tmp_path / "site/ultralytics/__init__.py",
            f'__version__ = "{version}"\nraise SystemExit',
        )
        write(
            tmp_path / "site/ultralytics/cfg/default.yaml", "".join(f"\n{key}:" for key in defaults)
        )
        monkeypatch.delitem(sys.modules, "ultralytics", raising=False)
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


@pytest.mark.parametrize("version", ["8.0.20", "8.3.253", "8.4.119"])
def test_an_old_version_is_named_with_the_way_out(installed, run, tmp_path, version):
    installed(version, ["half"])
    outcome = run("evaluate", DIGITS, write(tmp_path / "best.pt", "weights"))
    assert outcome.status == 2
    assert all(part in outcome.err for part in (version, "pip install -U", "save_txt=True"))


@pytest.mark.parametrize(
    ("defaults", "head", "expected"),
    [
        (["quantize", "end2end", "nms"], "nms", {"end2end": False, "quantize": None}),
        (["quantize", "end2end", "nms"], "nms-free", {"end2end": True, "quantize": None}),
        (["quantize", "nms"], "nms", {"nms": None, "quantize": None}),
        (["quantize", "nms"], "nms-free", {"nms": False, "quantize": None}),
        (["half", "nms"], "nms", {"half": False}),
    ],
)
def test_the_head_is_pinned_in_the_installed_versions_words(installed, defaults, head, expected):
    installed("8.4.120", defaults)
    thresholds = fpeval.Thresholds(classes={"a": 0.5}, inference=fpeval.Inference(head=head))
    others = {"conf": 0.25, "augment": False, "rect": True, "agnostic_nms": False, "classes": None}
    assert thresholds.predict_arguments == others | expected
