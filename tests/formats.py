"""One scene in every format. Read rightly, each gives `EXPECTED`."""

import json

from scenes import (
    F,
    G,
    coco_labels,
    picture,
    result_row,
    text_run,
    write,
    xywh,
    yolo_dataset,
    yolo_row,
)

NAMES = ["smoke", "fire"]
LABELS = {"a": [(0, G), (1, F)], "b": [], "007": [(0, (10.5, 20, 50.5, 70))]}
FOUND = {
    "a": [(0, G, 0.9), (0, F, 0.8), (1, F, 0.125)],
    "b": [(1, G, 0.75)],
    "007": [(0, (12.5, 20, 50, 70), 0.5)],
}
EXPECTED = {"smoke": (2, 1, 0), "fire": (0, 1, 1)}
_BOXES = [
    (stem, NAMES[cls], box, score) for stem, rows in FOUND.items() for cls, box, score in rows
]


def _lines(header, rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in (header.split(), *rows))


def yolo(root):
    return yolo_dataset(root, LABELS)


def coco(root):
    return write(
        root / "labels.json",
        coco_labels({f"{s}.jpg": [(c + 1, b) for c, b in rows] for s, rows in LABELS.items()}),
    )


def darknet(root):
    for stem, rows in LABELS.items():
        picture(root / f"obj_train_data/{stem}.jpg")
        write(root / f"obj_train_data/{stem}.txt", "\n".join(yolo_row(*row) for row in rows))
    write(root / "obj.names", "\n".join(NAMES))
    write(root / "train.txt", "".join(f"data/obj_train_data/{stem}.jpg\n" for stem in LABELS))
    return root


def voc(root):
    for stem, rows in LABELS.items():
        objects = "".join(
            f"<object><name>{NAMES[cls]}</name><bndbox><xmin>{box[0]}</xmin><ymin>{box[1]}</ymin>\n"
            f"<xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox></object>\n"
            for cls, box in rows
        )
        size = "<size><width>100</width><height>100</height></size>"
        write(
            root / f"Annotations/{stem}.xml",
            f"<annotation><filename>old.jpg</filename>{size}\n{objects}</annotation>",
        )
    return root


def cvat(root):
    images = "".join(
        f'<image name="{stem}.jpg" width="100" height="100">\n'
        + "".join(
            f'<box label="{NAMES[c]}" xtl="{b[0]}" ytl="{b[1]}" xbr="{b[2]}" ybr="{b[3]}"/>\n'
            for c, b in rows
        )
        + "</image>"
        for stem, rows in LABELS.items()
    )
    return write(root / "annotations.xml", f"<annotations>{images}</annotations>")


def studio_region(name, box, **more):
    value = dict(zip(("x", "y", "width", "height"), xywh(box), strict=True)) | {
        "rectanglelabels": [name]
    }
    return {
        "type": "rectanglelabels",
        "original_width": 100,
        "original_height": 100,
        "value": value | more,
    }


def label_studio(root):
    tasks = [
        {
            "data": {"image": f"/data/upload/1/0a1b2c3d-{stem}.jpg"},
            "annotations": [{"result": [studio_region(NAMES[c], b) for c, b in rows]}],
        }
        for stem, rows in LABELS.items()
    ]
    return write(root / "tasks.json", tasks)


def label_studio_min(root):
    records = [
        {
            "image": f"/data/upload/1/0a1b2c3d-{stem}.jpg",
            "id": n,
            "annotator": 1,
            "annotation_id": n,
        }
        | (
            {
                "label": [
                    studio_region(NAMES[c], b)["value"]
                    | {"original_width": 100, "original_height": 100}
                    for c, b in rows
                ]
            }
            if rows
            else {}
        )
        for n, (stem, rows) in enumerate(LABELS.items(), 1)
    ]
    return write(root / "tasks.json", records)


def labelme(root):
    for stem, rows in LABELS.items():
        picture(root / f"{stem}.jpg")
        shapes = [
            # A rectangle's corners are in the order that they were drawn.
            {
                "label": NAMES[c],
                "points": [b[2:], b[:2]],
                "group_id": None,
                "shape_type": "rectangle",
            }
            for c, b in rows
        ]
        sizes = {"imageHeight": 100, "imageWidth": 100}
        if shapes:
            write(
                root / f"{stem}.json",
                {
                    "version": "5.5.0",
                    "flags": {},
                    "shapes": shapes,
                    "imagePath": f"{stem}.jpg",
                    "imageData": None,
                    **sizes,
                },
            )
    return root


def ndjson(root):
    records = [{"type": "dataset", "task": "detect", "class_names": dict(enumerate(NAMES))}]
    for split, labels in (("val", LABELS), ("train", {"a": [(1, G)]})):
        for stem, rows in labels.items():
            picture(root / f"images/{split}/{stem}.jpg")
            boxes = [[float(cell) for cell in yolo_row(*row).split()] for row in rows]
            records.append(
                {
                    "type": "image",
                    "file": f"{stem}.jpg",
                    "url": "https://example.invalid/x.jpg",
                    "split": split,
                }
                | ({"annotations": {"boxes": boxes}} if boxes else {})
            )
    return write(root / "data.ndjson", "\n".join(map(json.dumps, records)))


def named_text(root):
    for stem, rows in LABELS.items():
        picture(root / f"images/{stem}.jpg")
        write(
            root / f"labels/{stem}.txt", "\n".join(NAMES[c] + yolo_row(c, b)[1:] for c, b in rows)
        )
    write(root / "classes.txt", "\n".join(NAMES))
    return root


def roboflow_csv(root):
    rows = [(f"{stem}.jpg", *box, NAMES[cls]) for stem, rows in LABELS.items() for cls, box in rows]
    for stem in LABELS:
        picture(root / f"{stem}.jpg")
    return write(root / "_annotations.csv", _lines("", rows).lstrip()).parent


def label_csv(root):
    rows = [(f"{stem}.jpg", NAMES[cls], *box) for stem, rows in LABELS.items() for cls, box in rows]
    return write(
        root / "labels.csv",
        _lines("filename class xmin ymin xmax ymax", [*rows, ("b.jpg", *[""] * 5)]),
    )


def text(root):
    return text_run(root, FOUND)


def results_json(root):
    rows = [
        result_row(int(s) if s.isdecimal() else s, NAMES.index(n) + 1, b, p, file_name=f"{s}.jpg")
        for s, n, b, p in _BOXES
    ]
    return write(root / "predictions.json", rows)


def dataset_json(root):
    whole = coco_labels(
        {f"{s}.jpg": [(9 - c, b) for c, b, _ in rows] for s, rows in FOUND.items()},
        [(8, "fire"), (9, "smoke")],
    )
    for annotation, row in zip(whole["annotations"], _BOXES, strict=True):
        annotation["score"] = row[3]
    return write(root / "found.json", whole)


def megadetector(root):
    images = [
        {
            "file": f"{stem}.jpg",
            "detections": [
                {"category": str(c + 1), "conf": p, "bbox": [v / 100 for v in xywh(b)]}
                for c, b, p in rows
            ],
        }
        for stem, rows in FOUND.items()
    ]
    return write(
        root / "md.json", {"images": images, "detection_categories": dict(enumerate(NAMES, 1))}
    )


def wildlife(root):
    images = [
        {
            "img_id": f"{stem}.jpg",
            **dict(zip(("category", "bbox", "confidence"), zip(*rows, strict=True), strict=True)),
        }
        for stem, rows in FOUND.items()
    ]
    return write(root / "pw.json", {"annotations": images, "categories": dict(enumerate(NAMES))})


def _records():
    keys = ("image", "name", "x1", "y1", "x2", "y2", "confidence")
    return [
        dict(zip(keys, (f"{stem}.jpg", name, *map(float, box), score), strict=True))
        for stem, name, box, score in _BOXES
    ]


def csv(root):
    return write(
        root / "found.csv", _lines(" ".join(_records()[0]), [row.values() for row in _records()])
    )


def tsv(root):
    return write(
        root / "found.tsv",
        _lines(
            "file label left top width height score",
            [(s, n, *xywh(b), p) for s, n, b, p in _BOXES],
            "\t",
        ),
    )


def jsonl(root):
    return write(root / "found.jsonl", "".join(json.dumps(row) + "\n" for row in _records()))


def parquet(root):
    import pandas as pd

    root.mkdir(exist_ok=True)
    pd.DataFrame(_records()).to_parquet(root / "found.parquet")
    return root / "found.parquet"


def _summary(stem):
    corners = ("x1", "y1", "x2", "y2")
    return [
        {
            "name": NAMES[c],
            "class": c,
            "confidence": p,
            "box": dict(zip(corners, map(float, b), strict=True)),
        }
        for c, b, p in FOUND[stem]
    ]


def to_json(root):
    for stem in FOUND:
        write(root / f"{stem}.json", _summary(stem))
    return root


def to_csv(root):
    for stem in FOUND:
        rows = ('{name},{class},{confidence},"{box}"\n'.format_map(row) for row in _summary(stem))
        write(root / f"{stem}.csv", "name,class,confidence,box\n" + "".join(rows))
    return root


LABEL_FORMATS = [yolo, coco, darknet, voc, cvat, label_studio, label_csv]
LABEL_FORMATS += [label_studio_min, labelme, ndjson, named_text, roboflow_csv]
PREDICTION_FORMATS = [text, results_json, dataset_json, csv, tsv, jsonl, parquet, to_json, to_csv]
PREDICTION_FORMATS += [megadetector, wildlife]
