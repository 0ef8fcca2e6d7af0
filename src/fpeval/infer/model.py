"""Run Ultralytics' `predict` as a deployment would."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.files import sha256
from fpeval.core.options import DEFAULT_FLOOR, Options
from fpeval.core.tables import Array, Document, Shape
from fpeval.infer.contain import INSTALL, LOG, contained, explained
from fpeval.read.documents import collector_paused
from fpeval.read.memory import result_rows


@dataclass(frozen=True)
class Spec:
    """Everything that decides what a model predicts on an image."""

    weights: str
    sha256: str
    ultralytics: str
    floor: float
    imgsz: int | tuple[int, int] | None
    device: str | None
    batch: int
    nms_iou: float | None
    max_det: int | None
    half: bool
    head: str | None
    stride: int

    @classmethod
    def of(cls, weights: Path, options: Options) -> Spec:
        version = _version()
        weights = weights if weights.exists() else _download(weights)
        settings = ("imgsz", "device", "batch", "nms_iou", "max_det", "half", "head")
        return cls(
            weights=os.path.abspath(weights),
            sha256=sha256(weights),
            ultralytics=version,
            floor=DEFAULT_FLOOR if options.floor is None else options.floor,
            stride=options.stride or 1,
            **{name: getattr(options, name) for name in settings},
        )


def _version() -> str:
    try:
        return metadata.version("ultralytics")
    except metadata.PackageNotFoundError:
        raise InputError(f"Running weights needs Ultralytics. Install it with: {INSTALL}") from None


def _download(weights: Path) -> Path:
    with contained():
        from ultralytics.utils import downloads

        if str(weights) not in downloads.GITHUB_ASSETS_NAMES:
            raise InputError(f"{weights}: no such weights file.")
        with explained(f"Ultralytics could not download {weights}"):
            return Path(downloads.attempt_download_asset(str(weights))).resolve(strict=True)


class Model:
    """Use inside `contained`."""

    def __init__(self, spec: Spec, device: str | None) -> None:
        from ultralytics import YOLO

        self.spec = spec
        with explained(f"Ultralytics could not run {spec.weights}"):
            yolo = YOLO(spec.weights)
            if yolo.task == "classify":
                raise InputError(f"{spec.weights} is a classifier. Give its scores as a table.")
            # A predictor that is set up once spares `predict`'s own work on each call.
            yolo.predict(np.zeros((64, 64, 3), np.uint8), stream=True, **_arguments(spec, device))
        if sha256(spec.weights) != spec.sha256 or _version() != spec.ultralytics:
            raise InputError(
                f"{spec.weights} or Ultralytics is not what it was when this run began, or differs "
                "on a worker. Copy weights that are still training before evaluating them."
            )
        # The first frame's warm-up imports this, which is quicker now, with the collector paused.
        import_module("torchvision")
        self.predictor, self.head_arguments = yolo.predictor, _head_arguments(spec)
        backend = self.predictor.model
        self.names = [str(backend.names[index]) for index in range(len(backend.names))]
        self.grey = getattr(backend, "channels", None) == 1 or getattr(backend, "ch", None) == 1
        exported = getattr(backend, "metadata", None) or {}
        self.static = not spec.weights.endswith(".pt") and not getattr(backend, "dynamic", False)
        self.batch = int(exported.get("batch", 1)) if self.static else spec.batch
        self.floor: float | None = spec.floor
        if "'nms': True" in str(exported.get("args")):
            baked = _baked_conf(spec.weights)
            self.floor = None if baked is None else max(baked, spec.floor)

    @property
    def settings(self) -> Document:
        """The settings in force, defaults included."""
        used, spec = self.predictor.args, self.spec
        return {
            "imgsz": used.imgsz,
            "nms_iou": used.iou,
            "max_det": used.max_det,
            "head_arguments": self.head_arguments,
            **{name: getattr(spec, name) for name in ("device", "batch", "half", "head", "stride")},
        }

    def read(self, path: str) -> Array | None:
        import cv2
        from ultralytics.utils.patches import imread

        try:
            image: Array | None = imread(
                path, cv2.IMREAD_GRAYSCALE if self.grey else cv2.IMREAD_COLOR
            )
        except (OSError, ValueError, cv2.error):
            return None
        return image

    def detect(self, frames: list[Array]) -> list[tuple[Array, list[Shape]]]:
        """Frames must have one size: in a mixed batch, Ultralytics pads them differently."""
        timeouts = LOG.timeouts
        filler = frames[:1] * (self.batch - len(frames)) * self.static
        with explained(f"Ultralytics could not run {self.spec.weights}"):
            results = self.predictor(frames + filler)[: len(frames)]
        if LOG.timeouts > timeouts and len(frames) > 1:
            # NMS gave up on the rest of the batch. It always finishes the first image.
            return [found for frame in frames for found in self.detect([frame])]
        return [result_rows(result, shapes=True) for result in results]


@lru_cache(maxsize=1)
@collector_paused()
def load(spec: Spec, device: str | None) -> Model:
    """Once per worker."""
    return Model(spec, device)


def _arguments(spec: Spec, device: str | None) -> Document:
    from ultralytics.utils import DEFAULT_CFG_DICT as defaults

    given = {"imgsz": spec.imgsz, "device": device, "iou": spec.nms_iou, "max_det": spec.max_det}
    arguments: Document = {name: value for name, value in given.items() if value is not None}
    if spec.half:
        arguments |= {"quantize": 16} if "quantize" in defaults else {"half": True}
    return arguments | _head_arguments(spec) | {"conf": spec.floor, "verbose": False, "save": False}


def _head_arguments(spec: Spec) -> Document:
    """Ultralytics 8.4.142 replaced `end2end` with `nms`, and made the NMS head the default."""
    from ultralytics.utils import DEFAULT_CFG_DICT as defaults

    if spec.head and "end2end" in defaults:
        return {"end2end": spec.head == "nms-free"}
    return {"nms": False} if spec.head == "nms-free" else {}


def _baked_conf(weights: str) -> float | None:
    """The conf inside an export with NMS. Its metadata omits it, but an ONNX graph shows it."""
    if not weights.endswith(".onnx"):
        return None
    try:
        onnx: Any = import_module("onnx")
    except ImportError:
        return None
    graph = onnx.load(weights, load_external_data=False).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    limits = [
        onnx.numpy_helper.to_array(constants[node.input[1]])
        for node in graph.node
        if node.op_type == "Greater" and node.input[1] in constants
    ]
    confs = [float(str(limit.ravel()[0])) for limit in limits if limit.size == 1]
    return max((conf for conf in confs if 0 < conf < 1), default=None)
