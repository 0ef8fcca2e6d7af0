"""The installed Ultralytics and its keywords, read from its files, as importing it is slow."""

from __future__ import annotations

import re
from importlib.util import find_spec
from pathlib import Path

from fpeval.core.errors import InputError

OLDEST = (8, 4, 120)
SAVE_COMMAND = "yolo predict model=best.pt source=IMAGES conf=0.001 save_txt=True save_conf=True"
INSTALL = 'pip install "fpeval[yolo]" (in a clone: pip install ".[yolo]")'


def package_folder() -> Path | None:
    found = find_spec("ultralytics")
    return Path(found.origin).parent if found and found.origin else None


def installed_version() -> str:
    """One that can run weights. Several distributions provide it, so its source is asked."""
    folder = package_folder()
    source = (folder / "__init__.py").read_text("utf-8") if folder else ""
    version = re.search(r"""__version__ = ["'](.+)["']""", source)
    if version is None:
        raise InputError(f"Running weights needs Ultralytics. Install it with: {INSTALL}")
    if tuple(map(int, re.findall(r"\d+", version[1])[:3])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise InputError(
            f"Ultralytics {version[1]} is installed, but fpeval runs and watches models only with "
            f'{oldest} or later. Upgrade with: pip install -U "ultralytics>={oldest}". '
            f"To keep your version, save its predictions and pass those: {SAVE_COMMAND}"
        )
    return version[1]


def head_keywords(head: str | None) -> dict[str, bool | None]:
    """Ultralytics 8.4.142 replaced `end2end` with `nms`, and made the NMS head the default."""
    if head is None or not _takes("end2end", "quantize"):
        return {}
    if _takes("end2end"):
        return {"end2end": head == "nms-free"}
    return {"nms": False if head == "nms-free" else None}


def precision_keywords(half: bool) -> dict[str, int | None]:
    return {"quantize": 16 if half else None} if _takes("quantize") else {"half": half}


def _takes(*keywords: str) -> bool:
    """Whether `predict` has any of these. With none installed, the answer is the newest's."""
    folder = package_folder()
    if folder is None:
        return "quantize" in keywords
    defaults = (folder / "cfg" / "default.yaml").read_text("utf-8")
    return any(f"\n{keyword}:" in defaults for keyword in keywords)
