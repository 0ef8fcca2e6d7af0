"""What a model is asked to run with, against what was in force when it ran."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.core.errors import InputError, cannot_apply, not_used
from fpeval.core.files import sha256
from fpeval.core.installed import installed_version
from fpeval.core.notes import Code, Note
from fpeval.core.options import DEFAULT_FLOOR, InferenceOptions
from fpeval.core.records import DECISIVE, Inference, Provenance

# The settings that only say where a model runs.
PRACTICAL = ("device", "batch", "scheduler", "cache_dir")
_WHY_NOT: dict[str, Code] = {
    "imgsz": "exported_size",
    "nms_iou": "exported_nms",
    "max_det": "exported_limit",
    "head": "one_head",
}
# Raised whenever the same settings come to give other boxes, so that no older shard is used.
_CACHE_VERSION = 2


@dataclass(frozen=True)
class Spec:
    """Everything that decides what a model predicts on an image."""

    weights: str
    sha256: str
    ultralytics: str
    asked: InferenceOptions

    @classmethod
    def of(cls, weights: Path, settings: InferenceOptions) -> Spec:
        version = installed_version()
        weights = weights if weights.exists() else _download(weights)
        return cls(os.path.abspath(weights), sha256(weights), version, settings)

    @property
    def floor(self) -> float:
        return DEFAULT_FLOOR if self.asked["floor"] is None else self.asked["floor"]

    def key(self) -> list[object]:
        asked = dict(self.asked) | {"stride": self.asked["stride"] or 1}
        settings = [asked[name] for name in (*DECISIVE, "device", "batch")]
        return [
            _CACHE_VERSION,
            self.sha256,
            Path(self.weights).suffix,
            self.ultralytics,
            self.floor,
            *settings,
        ]

    def check(self, used: Inference) -> list[Note]:
        """Refuse what the model cannot do as asked. What only the hardware left idle is a note."""
        asked = self.asked
        name = os.path.basename(self.weights)
        notes = []
        for keyword in differing(asked, used):
            if keyword == "half":
                notes.append(
                    not_used("half", Note("full_precision", weights=name, device=used.device))
                )
            elif keyword == "imgsz" and self.weights.endswith(".pt"):
                notes.append(Note("imgsz_rounded", imgsz=used.imgsz))
            else:
                why = Note(_WHY_NOT[keyword], weights=name, used=getattr(used, keyword))
                notes.append(cannot_apply(keyword, why, asked["optional"]))
        if used.device == "cpu" and (asked["device"] or "cpu").lower() != "cpu":
            notes.append(not_used("device", Note("ran_on_cpu", weights=name)))
        if "'" in self.weights or re.fullmatch(r"[^u]*yolov(3|5[nsmlx]6?)[^u]*\.pt", name):
            notes.append(Note("awkward_weights_name", weights=name))
        return notes


def differing(asked: Mapping[str, Any], used: Inference) -> list[str]:
    """The decisive settings that were asked for, but not in force."""
    pairs = {name: (asked[name], getattr(used, name)) for name in DECISIVE}
    return [
        name
        for name, (wanted, got) in pairs.items()
        if wanted is not None and wanted is not False and np.any(np.array(wanted) != got)
    ]


def _download(weights: Path) -> Path:
    from fpeval.infer.isolation import isolated, loading

    with isolated():
        from ultralytics.utils import downloads

        if str(weights) not in downloads.GITHUB_ASSETS_NAMES:
            raise InputError(f"{weights}: no such weights file.")
        with loading(f"Ultralytics could not download {weights}"):
            return Path(downloads.attempt_download_asset(str(weights))).resolve(strict=True)


def check_same_model(
    ours: Provenance | None, theirs: Provenance | None, own: str, other: str
) -> None:
    """Predictions that are counted as one model's must be one model's, where the files say."""
    if ours is None or theirs is None:
        return
    if ours.weights_sha256 != theirs.weights_sha256:
        raise InputError(f"{other} was made with other weights than {own} was.")
    for keyword in ("imgsz", "nms_iou", "max_det", "head"):
        if (used := getattr(theirs.settings, keyword)) != getattr(ours.settings, keyword):
            raise InputError(
                f"{other} was made at {keyword} {used}, but {own} at "
                f"{getattr(ours.settings, keyword)}."
            )
