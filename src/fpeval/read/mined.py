"""Tell the images that `mine` picked for their false alarms from a fair sample."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from fpeval.core.tables import Bools, Images

# The first line of their data.yaml.
MINED_COMMENT = "# Mined by fpeval. Trained on these images alone, a model forgets its objects.\n"


def are_mined(images: Images) -> Bools:
    folders = [os.path.dirname(path) for path in images.paths or [""] * len(images)]
    mined = {folder for folder in set(folders) if _is_mined(Path(folder))}
    return np.array([folder in mined for folder in folders], bool)


def _is_mined(folder: Path) -> bool:
    yaml = folder.parent.parent / "data.yaml"
    if folder.parts[-2:] != ("images", "train") or not yaml.is_file():
        return False
    return yaml.read_bytes().startswith(MINED_COMMENT.rstrip().encode())
