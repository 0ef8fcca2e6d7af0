"""Open exactly the weights that were hashed, and run no code that they hold."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from fpeval.core.errors import InputError
from fpeval.core.installed import SAVE_COMMAND
from fpeval.core.text import command_line, some


@contextmanager
def path_as_given(weights: str) -> Iterator[None]:
    """Ultralytics drops a path's apostrophes, and turns `yolov5s.pt` into `yolov5su.pt`."""
    from ultralytics.utils import checks, downloads

    def unless_ours(original: Any) -> Any:
        return lambda file, *a, **k: weights if str(file) == weights else original(file, *a, **k)

    with (
        patch.object(checks, "check_file", unless_ours(checks.check_file)),
        patch.object(
            downloads, "attempt_download_asset", unless_ours(downloads.attempt_download_asset)
        ),
    ):
        yield


def open_weights(weights: str, task: str | None) -> Any:
    import torch
    from ultralytics import YOLO

    scan = getattr(torch.serialization, "get_unsafe_globals_in_checkpoint", None)
    if weights.endswith(".pt") and scan is None:
        raise _refused(
            weights,
            f"torch {torch.__version__} cannot load a checkpoint without running the code in it; "
            "that takes torch 2.6",
        )
    try:
        return YOLO(weights, task)
    except TypeError as error:
        if scan is None or "references types outside" not in str(error):
            raise
        try:
            foreign = [
                name for name in scan(weights) if not name.startswith(("torch.", "ultralytics."))
            ]
        except (ValueError, RuntimeError):
            raise error from None
        why = f"it holds code beyond Ultralytics' own layers ({some(foreign or scan(weights))})"
        raise _refused(weights, why + ", as do custom models and those saved with dill") from None


def _refused(weights: str, why: str) -> InputError:
    model = command_line([f"model={weights}"])
    return InputError(
        f"fpeval could not run {weights} safely: {why}. If you trust it, export it and pass the "
        f"ONNX file (yolo export {model} format=onnx), or save its predictions and pass those: "
        f"{SAVE_COMMAND.replace('model=best.pt', model)}"
    )
