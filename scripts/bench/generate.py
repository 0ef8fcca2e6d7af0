"""Seeded runs of any shape, and the same run written in each format that fpeval reads."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv, parquet

from fpeval.read.predictions import saved

SIDE = 640


@dataclass(frozen=True)
class Shape:
    images: int = 5_000
    labels: int = 36_000
    detections: int = 730_000
    classes: int = 80
    empty: float = 0.0
    polygons: bool = False


class Run:
    """Most detections are low-scoring clutter; the rest lie near labels and score by how near."""

    def __init__(self, shape: Shape, root: Path, version: int = 1, seed: int = 0) -> None:
        self.shape, self.root, self.version, self.seed = shape, root, version, seed
        self.names = [f"class{index}" for index in range(shape.classes)]
        self.files = [f"{index:012d}.jpg" for index in range(shape.images)]

    def _boxes(self, rng: np.random.Generator, count: int) -> Any:
        size = np.exp(rng.uniform(np.log(12), np.log(320), (count, 1))) * rng.uniform(
            0.6, 1.4, (count, 2)
        )
        return np.c_[rng.random((count, 2)) * (SIDE - size), size]

    def _classes(self, rng: np.random.Generator, count: int) -> Any:
        odds = 1 / np.arange(1, self.shape.classes + 1) ** 0.7
        return rng.choice(self.shape.classes, count, p=odds / odds.sum())

    @cached_property
    def labels(self) -> dict[str, Any]:
        rng, shape = np.random.default_rng([0, self.seed]), self.shape
        image = np.sort(rng.integers(round(shape.images * (1 - shape.empty)), size=shape.labels))
        boxes = self._boxes(rng, shape.labels).round(2)
        return {"image": image, "boxes": boxes, "class": self._classes(rng, shape.labels)}

    @cached_property
    def detections(self) -> dict[str, Any]:
        rng = np.random.default_rng([self.version, self.seed])
        shape, labels = self.shape, self.labels
        near = min(4 * shape.labels, shape.detections * 2 // 3)
        far, source = shape.detections - near, rng.integers(shape.labels, size=near)
        error = rng.exponential(0.15, (near, 1))
        boxes = labels["boxes"][source]
        boxes = boxes + error * rng.normal(size=(near, 4)) * np.tile(boxes[:, 2:], 2)
        corner = boxes[:, :2].clip(0, SIDE - 2)
        boxes = np.c_[corner, boxes[:, 2:].clip(1, SIDE - corner)]
        cls = np.where(rng.random(near) < 0.85, labels["class"][source], self._classes(rng, near))
        score = np.r_[rng.random(near) ** 2 * np.exp(-6 * error[:, 0]), rng.beta(0.3, 12, far)]
        image = np.r_[labels["image"][source], rng.integers(shape.images, size=far)]
        order = np.lexsort((-score, image))
        return {
            "image": image[order],
            "boxes": np.r_[boxes, self._boxes(rng, far)][order].round(3),
            "class": np.r_[cls, self._classes(rng, far)][order],
            "score": (0.00101 + 0.998 * score[order]).round(5),
        }

    def path(self, name: str) -> str:
        """The file or folder `name`, written on first use."""
        write: Callable[[Path], None] = getattr(self, "_" + name.replace(".", "_"))
        path = self.root / (f"v{self.version}" if name.startswith("pred") else "") / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(partial := path.with_name("partial"))
            partial.rename(path)
        return str(path)

    def _per_image(self, table: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
        edges = table["image"].searchsorted(np.arange(self.shape.images + 1))
        columns = [table[key] for key in ("class", "boxes", "score") if key in table]
        for file, start, stop in zip(self.files, edges, edges[1:], strict=False):
            yield file, list(zip(*(column[start:stop].tolist() for column in columns), strict=True))

    def _corners(self, table: dict[str, Any]) -> dict[str, Any]:
        x, y, w, h = table["boxes"].T
        return {"x1": x, "y1": y, "x2": (x + w).round(3), "y2": (y + h).round(3)}

    def _table(self, table: dict[str, Any]) -> Any:
        named = {
            "image": pa.array(self.files).take(table["image"]),
            "name": pa.array(self.names).take(table["class"]),
        }
        return pa.table(
            named | self._corners(table) | ({"score": table["score"]} if "score" in table else {})
        )

    def _labels_json(self, path: Path) -> None:
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        ring = np.c_[np.cos(angles), np.sin(angles)] / 2 + 0.5
        rows = zip(*(column.tolist() for column in self.labels.values()), strict=True)
        annotations = [
            {
                "id": n,
                "image_id": image,
                "category_id": cls + 1,
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            | (
                {"segmentation": [(ring * box[2:] + box[:2]).round(2).ravel().tolist()]}
                if self.shape.polygons
                else {}
            )
            for n, (image, box, cls) in enumerate(rows, start=1)
        ]
        images = [
            {"id": n, "file_name": f, "width": SIDE, "height": SIDE}
            for n, f in enumerate(self.files)
        ]
        categories = [{"id": n, "name": name} for n, name in enumerate(self.names, start=1)]
        path.write_text(
            json.dumps(
                {"info": {}, "images": images, "categories": categories, "annotations": annotations}
            )
        )

    def _pred_json(self, path: Path) -> None:
        with path.open("w") as stream:
            for image, (file, rows) in enumerate(self._per_image(self.detections)):
                listed = [
                    {
                        "image_id": image,
                        "file_name": file,
                        "category_id": cls + 1,
                        "bbox": box,
                        "score": score,
                    }
                    for cls, box, score in rows
                ]
                stream.write(
                    (", " if stream.tell() else "[") + json.dumps(listed)[1:-1] if rows else ""
                )
            stream.write("]")

    def _pred_parquet(self, path: Path) -> None:
        found = self.detections
        quiet = np.setdiff1d(np.arange(self.shape.images), found["image"])
        hollow = np.r_[np.zeros(len(found["image"]), bool), np.ones(len(quiet), bool)]
        given = self._corners(found) | {"score": found["score"], "class_id": found["class"]}
        columns = {
            key: pa.array(np.r_[values, quiet * 0], mask=hollow) for key, values in given.items()
        }
        columns["image"] = pa.array(self.files).take(np.r_[found["image"], quiet])
        columns["class_name"] = pa.array(self.names).take(columns["class_id"])
        columns["width"] = columns["height"] = pa.repeat(SIDE, len(hollow))
        header = saved.Header(saved.FORMAT_VERSION, self.names, 0.001)
        with saved.writer(path, saved.schema_for(header)) as file:
            file.write_table(saved.table_of(columns, header), saved.ROWS_PER_GROUP)

    def _text(self, table: dict[str, Any], folder: Path) -> None:
        folder.mkdir(parents=True)
        for file, rows in self._per_image(table):
            lines = (
                " ".join(
                    f"{v:g}"
                    for v in (
                        cls,
                        (x + w / 2) / SIDE,
                        (y + h / 2) / SIDE,
                        w / SIDE,
                        h / SIDE,
                        *score,
                    )
                )
                for cls, (x, y, w, h), *score in rows
            )
            if rows:
                (folder / file).with_suffix(".txt").write_text("\n".join(lines) + "\n")

    def _pred_text(self, path: Path) -> None:
        self._text(self.detections, path)

    def _yolo(self, path: Path) -> None:
        self._text(self.labels, path / "labels/val")
        (path / "images/val").mkdir(parents=True)
        texture = np.random.default_rng(0).integers(255, size=(40, 40, 3), dtype=np.uint8)
        Image.fromarray(texture).resize((SIDE, SIDE)).save(
            picture := io.BytesIO(), "JPEG", quality=60
        )
        for file in self.files:
            (path / "images/val" / file).write_bytes(picture.getvalue())
        (path / "data.yaml").write_text(f"val: images/val\nnames: {self.names}\n")

    def _review_csv(self, path: Path) -> None:
        top = np.argsort(-self.detections["score"])[:2000]
        marked = self._table({key: column[top] for key, column in self.detections.items()})
        marks = pa.array(np.where(np.arange(len(top)) % 2, "real", "false"))
        columns = ["image", "class", "x1", "y1", "x2", "y2"]
        marked = marked.drop_columns("score").rename_columns(columns).append_column("mark", marks)
        csv.write_csv(marked, path)

    def _pred_csv(self, path: Path) -> None:
        csv.write_csv(self._table(self.detections), path)

    def _pred_table_parquet(self, path: Path) -> None:
        parquet.write_table(self._table(self.detections), path)

    def _pred_jsonl(self, path: Path) -> None:
        path.write_bytes(
            msgspec.json.Encoder().encode_lines(self._table(self.detections).to_pylist())
        )

    def _pred_dataset_json(self, path: Path) -> None:
        labels, rows = (
            json.loads(Path(self.path(name)).read_text()) for name in ("labels.json", "pred.json")
        )
        path.write_text(
            json.dumps(labels | {"annotations": [r | {"file_name": None} for r in rows]})
        )

    def _summaries(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        for file, rows in self._per_image(self.detections):
            yield file[:-4], [
                {"name": self.names[cls], "class": cls, "confidence": score,
                 "box": {"x1": x, "y1": y, "x2": round(x + w, 3), "y2": round(y + h, 3)}}
                for cls, (x, y, w, h), score in rows
            ]  # fmt: skip

    def _pred_to_json(self, path: Path) -> None:
        path.mkdir()
        for stem, rows in self._summaries():
            (path / f"{stem}.json").write_text(json.dumps(rows))

    def _pred_to_csv(self, path: Path) -> None:
        path.mkdir()
        for stem, rows in self._summaries():
            lines = ('{name},{class},{confidence},"{box}"\n'.format_map(row) for row in rows)
            (path / f"{stem}.csv").write_text("name,class,confidence,box\n" + "".join(lines))

    def _labels_csv(self, path: Path) -> None:
        empty = sorted(set(self.files) - {self.files[image] for image in self.labels["image"]})
        tables = [self._table(self.labels), pa.table({"image": pa.array(empty, pa.string())})]
        csv.write_csv(pa.concat_tables(tables, promote_options="default"), path)

    def _voc(self, path: Path) -> None:
        path.mkdir()
        for file, rows in self._per_image(self.labels):
            objects = "".join(
                f"<object><name>{self.names[cls]}</name><difficult>0</difficult><bndbox>"
                f"<xmin>{x}</xmin><ymin>{y}</ymin>"
                f"<xmax>{x + w:.2f}</xmax><ymax>{y + h:.2f}</ymax></bndbox></object>"
                for cls, (x, y, w, h) in rows
            )
            size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
            (path / file).with_suffix(".xml").write_text(
                f"<annotation>{size}{objects}</annotation>"
            )

    def _cvat_xml(self, path: Path) -> None:
        images = "".join(
            f'<image name="{file}" width="{SIDE}" height="{SIDE}">\n'
            + "".join(
                f'<box label="{self.names[cls]}" xtl="{x}" ytl="{y}" '
                f'xbr="{x + w:.2f}" ybr="{y + h:.2f}"/>\n'
                for cls, (x, y, w, h) in rows
            )
            + "</image>"
            for file, rows in self._per_image(self.labels)
        )
        path.write_text(f"<annotations>{images}</annotations>")

    def _studio_json(self, path: Path) -> None:
        def region(cls: int, box: list[float]) -> dict[str, Any]:
            value = dict(
                zip(("x", "y", "width", "height"), (100 * v / SIDE for v in box), strict=True)
            )
            size = {"original_width": SIDE, "original_height": SIDE}
            return {
                "type": "rectanglelabels",
                "value": value | {"rectanglelabels": [self.names[cls]]},
            } | size

        tasks = [
            {"data": {"image": file}, "annotations": [{"result": [region(*row) for row in rows]}]}
            for file, rows in self._per_image(self.labels)
        ]
        path.write_text(json.dumps(tasks))


def write_footage(root: Path, hours: int, fps: int = 10) -> None:
    """Saved predictions for clips of an hour, in which a third of the frames have a detection."""
    rng, frames = np.random.default_rng(0), 3600 * fps
    (root / "clips").mkdir(parents=True)
    header = saved.Header(saved.FORMAT_VERSION, ["smoke"], 0.001, video=True)
    with saved.writer(root / "pred.parquet", saved.schema_for(header)) as file:
        for hour in range(hours):
            # The sweep reads times from the saved file, so the clips need only be listed.
            (root / "clips" / f"{hour:03d}.mp4").touch()
            drift = np.convolve(rng.normal(size=frames), np.ones(25) / 5, "same")
            score = 1 / (1 + np.exp(6.5 - 1.5 * drift - 0.7 * rng.normal(size=frames)))
            quiet, frame = score < 0.003, np.arange(frames)
            found = {
                "score": score,
                "class_id": frame * 0,
                "x1": score,
                "y1": score,
                "x2": score + 9,
                "y2": score + 9,
            }
            columns = {key: pa.array(values, mask=quiet) for key, values in found.items()}
            columns |= {"frame": frame, "start": frame / fps, "end": (frame + 1) / fps}
            columns |= {
                key: pa.repeat(v, frames)
                for key, v in (("image", f"{hour:03d}.mp4"), ("width", SIDE), ("height", SIDE))
            }
            file.write_table(saved.table_of(columns, header))
