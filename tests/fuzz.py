"""Damage valid files of every format. For a longer run: `python tests/fuzz.py TRIALS [READER...]`."""

import json
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import formats
from scenes import DIGITS, ROOT, write

import fpeval

STORED = ROOT / "tests/stored"
TOKEN = re.compile(rb'"[^"\n]*"|-?[\d.]+|\w+|\[[^\[\]]*\]|\{[^{}]*\}')
ODD_VALUES = [
    b"NaN", b"nan", b"inf", b"Infinity", b"-1", b"-0.0", b"0", b"1e999", b"1e308", b"1e-320", b"9" * 25, b"2147483648",
    b"null", b"true", b'"x"', b'""', b'"NaN"', b"[]", b"{}", b"[[1]]", b'{"a": 1}', b"", b"\xff", b"\0", b'"\\ud800"', b"1,5",
    b'"', b"\n", b"<", b"\xd9\xa3", b"\xc2\xb2",
]  # fmt: skip


def _masks(root):
    rows = [
        {"image_id": 1, "category_id": 1, "score": 0.9, "segmentation": segmentation}
        for segmentation in (
            [[10, 10, 30, 10, 30, 30]],
            {"size": [100, 100], "counts": [1010, 20, 8970]},
            {"size": [100, 100], "counts": "bo0d0Zh8"},
        )
    ]
    labels = json.loads(formats.coco(root).read_text())
    labels["annotations"][0]["segmentation"] = rows[0]["segmentation"]
    data, pred = write(root / "labels.json", labels), write(root / "own/masks.json", rows)
    return lambda: fpeval.evaluate(data, pred, match="mask").at()


def _labels(make):
    def prepare(root):
        data, pred = make(root / "own"), formats.csv(root)
        return lambda: fpeval.evaluate(data, pred).at()

    return prepare


def _predictions(make):
    def prepare(root):
        data, pred = formats.coco(root), make(root / "own")
        return lambda: fpeval.evaluate(data, pred).at()

    return prepare


def _saved(root):
    pred = write(root / "own/saved.parquet", (STORED / "predictions-v1.parquet").read_bytes())
    return lambda: fpeval.evaluate({f"val_000{n}.jpg": [] for n in range(4)}, pred).at()


def _thresholds(root):
    path = write(root / "own/thresholds.yaml", (STORED / "thresholds-v1.yaml").read_bytes())
    result = fpeval.evaluate([[]], [[]], names=DIGITS, classes="9", floor=0)
    return lambda: result.at(fpeval.Thresholds.load(path))


def _thresholds_2(root):
    path = write(root / "own/thresholds.yaml", (STORED / "thresholds-v2-video.yaml").read_bytes())
    clips = write(root / "clips/short.avi", b"").parent
    return lambda: fpeval.video(
        clips, STORED / "video-v1.parquet", all_negative=True, thresholds=path
    )


def _metadata(root):
    data, path = (
        formats.coco(root),
        write(root / "own/m.csv", "image,camera\na.jpg,1\nb.jpg,1\n007.jpg,2\n"),
    )
    return lambda: fpeval.evaluate(data, {}, metadata=path, group_by="camera").at()


def _intervals(root):
    clips = write(root / "clips/short.avi", b"").parent
    truth = write(
        root / "own/truth.csv", "clip,class,start,end\nshort.avi,9,0.1,0.2\nshort,3,00:00.2,0.3\n"
    )
    return lambda: fpeval.video(clips, STORED / "video-v1.parquet", truth=truth, classes="9")


def _beside_a_run(keyword, path):
    found = {"a.jpg": [[10, 10, 30, 30, 0.9, 0], [12, 10, 30, 30, 0.8, 1]]}
    given = {"names": ["smoke", "fire"], "image_size": (100, 100), "floor": 0.1, keyword: path}
    return lambda: fpeval.evaluate({"a.jpg": [], "b.jpg": []}, found | {"b.jpg": []}, **given).at()


def _review(root):
    rows = (
        "image,class,x1,y1,x2,y2,mark\na.jpg,smoke,10,10,30,30,real\na.jpg,fire,12,10,30,30,false"
    )
    return _beside_a_run("review", write(root / "own/review.csv", rows))


def _filters(root):
    rules = "min_size: {smoke: 4}\nmax_size: 50\nsuppress: {iou: 0.4, across_classes: true}\n"
    rules += "zones: [{polygon: [[0, 0], [1, 0], [1, 0.1]], class: fire}]"
    return _beside_a_run("filters", write(root / "own/filters.yaml", rules))


READERS = {
    **{make.__name__: _labels(make) for make in formats.LABEL_FORMATS},
    **{make.__name__: _predictions(make) for make in formats.PREDICTION_FORMATS},
    **{
        prepare.__name__[1:]: prepare
        for prepare in (
            _masks,
            _saved,
            _thresholds,
            _thresholds_2,
            _metadata,
            _intervals,
            _review,
            _filters,
        )
    },
}


def damaged(data, rng):
    for _ in range(rng.choice([1, 1, 2, 3])):
        place, kind, tokens = rng.randrange(len(data) + 1), rng.random(), list(TOKEN.finditer(data))
        if kind < 0.1:
            data = data[:place]
        elif kind < 0.25 or not tokens:
            data = data[:place] + rng.randbytes(rng.randrange(2)) + data[place + rng.randrange(4) :]
        else:
            inner = [*tokens, *re.finditer(rb"-?[\d.]+", data), *re.finditer(rb'"\w+"', data)]
            token = rng.choice(inner)
            value = rng.choice(inner)[0] if kind < 0.4 else rng.choice(ODD_VALUES)
            data = data[: token.start()] + value + data[token.end() :]
    return data


def fuzz(name, root, trials, seed):
    """Count the outcomes: "read", "refused", or a description of what went wrong."""
    rng, read = random.Random(seed), READERS[name](root)
    read().to_dict()
    files = {
        path: path.read_bytes()
        for path in sorted((root / "own").rglob("*.*"))
        if path.suffix != ".jpg"
    }
    outcomes = Counter()
    for _ in range(trials):
        path = rng.choice(list(files))
        path.write_bytes(damaged(files[path], rng))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                json.dumps(read().to_dict(), allow_nan=False)
            outcomes["read"] += 1
        except fpeval.InputError:
            outcomes["refused"] += 1
        except Exception as error:
            frame = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if "fpeval" in f.filename or "fuzz" in f.filename
            ][-1]
            outcomes[
                f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {str(error)[:50]}"
            ] += 1
        path.write_bytes(files[path])
    return outcomes


if __name__ == "__main__":
    for reader in sys.argv[2:] or READERS:
        with tempfile.TemporaryDirectory() as folder:
            print(reader, dict(fuzz(reader, Path(folder), int(sys.argv[1]), seed=1)), flush=True)
