"""One seeded world with something for every feature to act on, and a slow recount of it.

The recount shares no code with fpeval. Images are 100 x 100, and boxes are corners.
"""

from dataclasses import dataclass, field

import numpy as np
from scenes import noise, write

NAMES = ["smoke", "fire"]
CAMERAS, FRAMES = 60, 3
FILTERS = {
    "min_size": 12,
    "max_ratio": 2,
    "zones": [{"polygon": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]], "camera": "cam1"}],
    "suppress": {"iou": 0.4, "across_classes": True},
}


@dataclass(frozen=True)
class Box:
    cls: int
    corners: tuple
    score: float = 1
    # Its outline is a dart in one corner of the box or in the opposite one, and those never meet.
    flipped: bool = False


@dataclass
class Picture:
    name: str
    labels: list = field(default_factory=list)
    # By version of the model.
    found: dict = field(default_factory=dict)
    marks: list = field(default_factory=list)
    in_train: bool = False

    @property
    def camera(self):
        return self.name.split("/")[-2]


def pictures(rng, prefix, cameras, with_objects=True):
    made = []
    for number in range(cameras * FRAMES):
        picture = Picture(f"cam{number // FRAMES}/{prefix}{rng.integers(10**9):09}.jpg")
        for cls in range(2):
            if with_objects and rng.random() < 0.35:
                x, y, side = (
                    5 + 50 * cls,
                    int(rng.integers(5, 15)),
                    int(rng.choice([10, 30, 30, 30])),
                )
                picture.labels.append(Box(cls, (x, y, x + side, y + side)))
        picture.found = {version: detections(rng, picture) for version in ("v1", "v2")}
        picture.in_train = number % 11 == 0
        strays = [box for box in picture.found["v2"] if box.corners[1] > 50 and box.score > 0.4]
        picture.marks = [(box, rng.choice(["real", "false"])) for box in strays[:1]]
        made.append(picture)
    return made


def detections(rng, picture):
    def score(low, high):
        return round(rng.uniform(low, high), 4)

    found = []
    for label in picture.labels:
        if rng.random() < 0.9:
            found.append(Box(label.cls, label.corners, score(0.4, 1), rng.random() < 0.15))
        if rng.random() < 0.25:
            found.append(Box(int(rng.integers(2)), label.corners, score(0.1, 0.6)))
    for x in (5, 55):
        if rng.random() < (0.9 if picture.camera == "cam1" else 0.3):
            side = int(rng.choice([8, 25]))
            corners = (x, 60, x + int(rng.choice([side, side, 40])), 60 + min(side, 15))
            found.append(Box(int(rng.integers(2)), corners, score(0.05, 0.7)))
    return found


def row_of(box):
    x1, y1, x2, y2 = np.array(box.corners) / 100
    if box.flipped:
        x1, y1, x2, y2 = x2, y2, x1, y1
    dart = [x1, y1, x2, y1, x1 + 0.3 * (x2 - x1), y1 + 0.3 * (y2 - y1), x1, y2]
    return " ".join(f"{value:g}" for value in (box.cls, *dart))


class World:
    def __init__(self, root, seed):
        rng = np.random.default_rng(seed)
        self.root = root
        self.val = pictures(rng, "v", CAMERAS)
        self.test = pictures(rng, "t", CAMERAS)
        self.negatives = pictures(rng, "n", 12, with_objects=False)
        for split in ("val", "test", "negatives"):
            for picture in getattr(self, split):
                self._write(split, picture, rng)
        for picture in self.negatives:
            # Added negatives are named with their folder.
            picture.name, picture.marks, picture.in_train = f"negatives/{picture.name}", [], False
        noise(root / "images/train/other.jpg", seed)
        splits = "val: images/val\ntest: images/test\nnames: [smoke, fire]\n"
        write(root / "data.yaml", f"train: images/train\n{splits}")
        write(root / "leaky.yaml", f"train: images/copies\n{splits}")
        write(root / "filters.yaml", FILTERS)
        rows = [
            ",".join(map(str, (picture.name, NAMES[box.cls], *box.corners, mark)))
            for picture in self.val
            for box, mark in picture.marks
        ]
        write(root / "review.csv", "\n".join(["image,class,x1,y1,x2,y2,mark", *rows]))

    def _write(self, split, picture, rng):
        image = self.root / f"images/{split}" / picture.name
        noise(image, rng.integers(10**9))
        text = picture.name.replace(".jpg", ".txt")
        if split != "negatives":
            write(self.root / f"labels/{split}" / text, "\n".join(map(row_of, picture.labels)))
            if picture.in_train:
                write(self.root / "images/copies" / f"copy-{image.name}", image.read_bytes())
        for version, found in picture.found.items():
            rows = (f"{row_of(box)} {box.score}" for box in found)
            write(self.root / version / split / text.partition("/")[2], "\n".join(rows))


def iou(first, second):
    a, b = np.array(first.corners), np.array(second.corners)
    shared = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def shipped(picture, version, confs, features):
    """The boxes that a deployment keeps, by falling score."""
    kept = []
    for box in sorted(picture.found[version], key=lambda box: -box.score):
        x1, y1, x2, y2 = box.corners
        small = min(x2 - x1, y2 - y1) < FILTERS["min_size"]
        wide = (x2 - x1) / (y2 - y1) > FILTERS["max_ratio"]
        masked = picture.camera == "cam1" and (y1 + y2) / 2 > 50
        crowded = any(iou(box, other) > FILTERS["suppress"]["iou"] for other in kept)
        if "filters" not in features or not (small or wide or masked or crowded):
            kept.append(box)
    return [box for box in kept if np.float32(box.score) > np.float32(confs[NAMES[box.cls]])]


def recount(some, version, confs, features, classes=(0, 1)):
    counts = dict.fromkeys(["tp", "fp", "fn", "false_alarms", "negatives"], 0)
    for picture in some:
        labels = [label for label in picture.labels if label.cls in classes]
        marked = [box for box, mark in picture.marks if mark == "real" and box.cls in classes]
        marked = marked if "review" in features else []
        kept = [box for box in shipped(picture, version, confs, features) if box.cls in classes]
        if not labels and not marked:
            counts["negatives"] += 1
            counts["false_alarms"] += bool(kept)
        for box in kept:
            on_label = [each for each in labels if each.cls == box.cls and iou(each, box) >= 0.5]
            on_mark = [each for each in marked if each.cls == box.cls and iou(each, box) >= 0.5]
            if on_label and not ("masks" in features and box.flipped):
                counts["tp"] += 1
                labels.remove(on_label[0])
            elif on_mark:
                marked.remove(on_mark[0])
            else:
                counts["fp"] += 1
        counts["fn"] += len(labels)
    return counts
