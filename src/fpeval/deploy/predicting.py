"""The keywords that make Ultralytics' `predict` give the boxes that were measured."""

from __future__ import annotations

from fpeval.core.installed import head_keywords, precision_keywords
from fpeval.core.records import Inference


def measured_arguments(used: Inference | None) -> dict[str, object]:
    """All that a fresh process needs."""
    if used is None:
        return {}
    settings = {"imgsz": used.imgsz, "iou": used.nms_iou, "max_det": used.max_det}
    arguments: dict[str, object] = {key: own for key, own in settings.items() if own is not None}
    arguments |= head_keywords(used.head)
    if used.half:
        arguments |= precision_keywords(half=True)
    if used.stride > 1:
        arguments["vid_stride"] = used.stride
    return arguments


def resets(*, video: bool) -> dict[str, object]:
    """The defaults that we run at, and that a model object may have lost in an earlier call."""
    defaults: dict[str, object] = {
        "augment": False,
        "rect": True,
        "agnostic_nms": False,
        "classes": None,
    }
    if video:
        defaults["vid_stride"] = 1
    return defaults | precision_keywords(half=False)
