"""Run Ultralytics' `predict` as a deployment would."""

from __future__ import annotations

import threading
from copy import copy, deepcopy
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.files import sha256
from fpeval.core.installed import head_keywords, installed_version, precision_keywords
from fpeval.core.machine import free_memory
from fpeval.core.options import DEFAULT_MAX_DET
from fpeval.core.records import Inference
from fpeval.core.tables import Array, Shape
from fpeval.core.text import counted
from fpeval.infer.checkpoint import open_weights, path_as_given
from fpeval.infer.isolation import Log, loading
from fpeval.infer.spec import Spec
from fpeval.read.memory import result_rows

# On a GPU, a batch holds about this many pixels: 16 frames at 640.
_BATCH_PIXELS = 16 * 640 * 640
_LARGEST_BATCH = 32
# The memory that a pixel of the input takes while the model runs, with room to spare: YOLO26x needs
# about 600 bytes on a CPU, and each mask about 5.5 more.
_BYTES_PER_PIXEL = 1500
_BYTES_PER_MASK_PIXEL = 6


class Frame(NamedTuple):
    """An image's own shape, and its pixels as the model takes them."""

    shape: tuple[int, ...]
    padded: Array


class Seen(NamedTuple):
    """In one image or frame. An unreadable one has no size."""

    size: tuple[int, int] | None = None
    rows: Array | None = None
    shapes: list[Shape] | None = None


class Model:
    """Use inside `isolated`. `settings` are those in force, defaults included."""

    def __init__(self, spec: Spec, device: str | None) -> None:
        import torch

        arguments = _arguments(spec, device)
        failure = f"Ultralytics could not run {spec.weights}"
        with loading(failure), path_as_given(spec.weights):
            yolo = _set_up(spec.weights, None, arguments)
            # Older versions guess an export's task from its name.
            if (task := getattr(yolo.predictor.model, "task", None) or yolo.task) != yolo.task:
                yolo = _set_up(spec.weights, task, arguments)
        if yolo.task == "classify":
            raise InputError(f"{spec.weights} is a classifier. Give its scores as a table.")
        if sha256(spec.weights) != spec.sha256 or installed_version() != spec.ultralytics:
            raise InputError(
                f"{spec.weights} or Ultralytics is not what it was when this run began, or differs "
                "on a worker. Copy weights that are still training before evaluating them."
            )
        self.predictor = yolo.predictor
        backend = yolo.predictor.model
        # One of these sends analytics.
        self.predictor.callbacks = {}
        self.threads = torch.get_num_threads()
        self.names = [str(backend.names[index]) for index in range(len(backend.names))]
        self.channels = int(getattr(backend, "channels", None) or getattr(backend, "ch", 3))
        exported = getattr(backend, "metadata", None) or {}
        self.exported = not spec.weights.endswith(".pt")
        self.static = self.exported and not getattr(backend, "dynamic", False)
        self.batch = int(exported.get("batch", 1)) if self.static else 1
        if spec.asked["imgsz"] is None and "imgsz" in exported:
            # Left alone, Ultralytics runs a dynamic export at 640, whatever it was made for.
            self.predictor.args.imgsz = exported["imgsz"]
        # Once the model has run on a blank frame, a later failure is not the file's.
        blank = [np.zeros((32, 640, self.channels), np.uint8)]
        with loading(failure):
            self.predictor(blank * self.batch)
        if not self.static:
            self.batch = spec.asked["batch"] or self._best_batch()

        baked_nms = bool(exported.get("args", {}).get("nms"))
        self.floor: float | None = spec.floor
        if baked_nms:
            baked = _baked_conf(spec.weights)
            self.floor = None if baked is None else max(baked, spec.floor)
        self.settings = self._in_force(spec, exported.get("args", {}))

    def _best_batch(self) -> int:
        """Batches gain nothing on a CPU."""
        if self.exported or self.predictor.model.device.type != "cuda":
            return 1
        wanted = min(_BATCH_PIXELS // int(np.prod(self.predictor.imgsz)), _LARGEST_BATCH)
        return max(1, min(wanted, self.room() // 2))

    def room(self) -> int:
        """How many frames could be in the model at once, in the memory that is free."""
        from torch.cuda import mem_get_info

        backend = self.predictor.model
        free = mem_get_info(backend.device)[0] if backend.device.type == "cuda" else free_memory()
        weights = sum(part.nbytes for part in backend.parameters())
        masks = self.predictor.args.max_det if self.predictor.args.task == "segment" else 0
        per_pixel = _BYTES_PER_PIXEL + masks * _BYTES_PER_MASK_PIXEL
        return int(free // (weights + per_pixel * np.prod(self.predictor.imgsz)))

    def copy(self) -> Model:
        """A model keeps state between calls, so each thread needs its own."""
        twin = copy(self)
        twin.predictor = deepcopy(self.predictor, {id(self.predictor._lock): threading.Lock()})
        return twin

    def _in_force(self, spec: Spec, export: dict[str, Any]) -> Inference:
        given = self.predictor.args
        backend = self.predictor.model
        height, width = self.predictor.imgsz
        # Such a model gives its final boxes: its head needs no NMS, or the export holds one.
        final = bool(backend.end2end)
        is_export = not spec.weights.endswith(".pt")
        head = "nms-free" if final and not export.get("nms") else "nms"
        most = export.get("max_det", DEFAULT_MAX_DET) if final and is_export else given.max_det
        return Inference(
            imgsz=height if height == width else (height, width),
            nms_iou=None if final else given.iou,
            max_det=min(given.max_det, most),
            half=bool(backend.fp16),
            head=head,
            head_arguments={}
            if is_export
            else {k: v for k, v in head_keywords(head).items() if v is not None},
            stride=spec.asked["stride"] or 1,
            device=str(backend.device),
            batch=self.batch,
        )

    def read(self, path: str) -> Array | None:
        import cv2
        from ultralytics.utils.patches import imread

        flags = {1: cv2.IMREAD_GRAYSCALE, 3: cv2.IMREAD_COLOR}
        try:
            image: Array | None = imread(path, flags.get(self.channels, cv2.IMREAD_UNCHANGED))
        except (OSError, ValueError, cv2.error):
            return None
        if image is not None and (own := np.atleast_3d(image).shape[2]) != self.channels:
            raise InputError(
                f"{path} has {counted(own, 'channel')}, but the model takes {self.channels}."
            )
        return image

    def prepare(self, pixels: Array) -> Frame:
        """Each is padded alone, since in a batch of mixed sizes Ultralytics pads them otherwise."""
        pixels = np.atleast_3d(pixels)
        return Frame(pixels.shape, type(self.predictor).pre_transform(self.predictor, [pixels])[0])

    def detect(self, frames: list[Frame], log: Log) -> list[Seen]:
        """The frames must have been padded to one size."""
        timeouts = log.timeouts
        full = frames + frames[:1] * (self.batch - len(frames)) if self.static else frames
        self.predictor.pre_transform = lambda _: [frame.padded for frame in full]
        # Of the images themselves it then needs only the shapes, to scale the boxes back.
        results = self.predictor([np.broadcast_to(np.uint8(0), frame.shape) for frame in full])
        if log.timeouts > timeouts and len(frames) > 1:
            # NMS gave up on the rest of the batch. It always finishes the first image.
            return [seen for frame in frames for seen in self.detect([frame], log)]
        return [
            Seen((frame.shape[1], frame.shape[0]), *result_rows(result, shapes=True))
            for frame, result in zip(frames, results, strict=False)
        ]


def _set_up(weights: str, task: str | None, arguments: dict[str, object]) -> Any:
    """A predictor that is set up once spares `predict`'s own work on each call."""
    yolo = open_weights(weights, task)
    yolo.predict(np.zeros((64, 64, 3), np.uint8), stream=True, **arguments)
    return yolo


def _arguments(spec: Spec, device: str | None) -> dict[str, object]:
    asked = spec.asked
    given = {
        "imgsz": asked["imgsz"],
        "device": device,
        "iou": asked["nms_iou"],
        "max_det": asked["max_det"],
    }
    given |= {"conf": spec.floor, "verbose": False, "save": False}
    given |= head_keywords(asked["head"]) | precision_keywords(asked["half"])
    return {name: value for name, value in given.items() if value is not None}


def _baked_conf(weights: str) -> float | None:
    """The conf inside an export with NMS. Its metadata omits it, but an ONNX graph shows it."""
    if not weights.endswith(".onnx") or not find_spec("onnx"):
        return None
    import onnx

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
