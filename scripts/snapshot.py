"""Write what a wide set of commands print and save, so that two commits can be compared.

    python scripts/snapshot.py before; git switch ...; python scripts/snapshot.py after
    diff -r before after

The commands on public data run too if FPEVAL_REAL_DATA names its folder.
"""

import contextlib
import io
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from fpeval.cli.main import main

ROOT = Path(__file__).resolve().parent.parent
NAMES = {
    "D": "fixtures/digits/data.yaml",
    "V1": "fixtures/runs/v1/predict-val",
    "V2": "fixtures/runs/v2/predict-val",
    "T2": "fixtures/runs/v2/predict-test",
    "CAMS": "--metadata fixtures/digits/cameras.csv",
    "MORE": "--negatives quiet --negatives-pred quiet-pred",
    "CLIPS": "clips clips-pred --names smoke,fire",
    "BCCD": "real/bccd/data.yaml",
    "B1": "real/bccd-runs/v1/predict-val",
    "B2": "real/bccd-runs/v2/predict-val",
    "PPE": "real/ultra-ppe real/ultra-ppe/runs/detect/val",
    "TRAPS": "real/camera-traps/AI_Census/aicensus.yaml --image-size 2400x1350 --class-offset 0",
    "PERSON": "real/coco-person-two-detectors",
    "COCO": "real/coco200-fasterrcnn/derived",
    "FAKE": "real/cocoapi-fakebbox100/instances_val2014",
}
COMMANDS = """
evaluate {D} {V2} --out o
evaluate {D} {V2} --class 9 {CAMS} --map --negatives-per-day 2000 --out o
evaluate {D} {V2} --class 9 --class 3 --conf 0.5 --max-fpr 0.05 --min-recall 0.75
evaluate {D} {V2} --conf 0.005 --max-fppi 3
evaluate {D} {V2} --conf 0.7 --max-fppi 0.1 --min-precision 0.9 --empirical
evaluate {D} {V2} --class 9 --filters filters.yaml --review review.csv --out o
evaluate {D} {V2} --class 9 {MORE} --max-fppi 0.1 --max-fpr 0.2
evaluate {D} {V2} --thresholds stored/thresholds-v1.yaml --max-fpr 0.05
evaluate {D} {V2} --thresholds stored/thresholds-v2-filters.yaml --max-fpr 0.05
evaluate {D} {V2} --class 9 --device 0
evaluate {D} {T2}
evaluate truth.csv scores.csv --conf 0.5 --out o
sweep {D} {V2} --out o
sweep {D} {V2} --class 9 --conf 0.1:0.9:0.2 --negatives-per-day 100
sweep {D} {V2} --class 9 --max-fpr 0.05 --out o
sweep {D} {V2} --class 9 --max-fpr 0.01
sweep {D} {V2} --class 9 --max-fpr 0
sweep {D} {V2} --class 9 --min-recall 0.7
sweep {D} {V2} --class 9 --min-recall 0.999
sweep {D} {V2} --class 9 --min-precision 0.8
sweep {D} {V2} --class 9 --min-precision 0.97 --min-recall 0.6
sweep {D} {V2} --class 9 --max-fpr 0.05 --min-recall 0.9
sweep {D} {V2} --class 9 --max-fpr 0.05 --empirical
sweep {D} {V2} --max-fppi 0.1 --out o
sweep {D} {V2} --max-fpr 0.05 --scope each --out o
sweep {D} {V2} --class 9 --max-fpr 0.05 --test-split test --test-pred {T2}
sweep {D} {V2} --class 9 --class 8 --max-fppi 0.1 --filters filters.yaml --test-split test --test-pred {T2} --out o
sweep {D} {V2} --class 9 --max-fpr 0.05 --review review.csv --out o
sweep {D} {V2} --class 9 --max-fpr 0.05 {MORE} --out o
sweep {D} {V2} --class 9 --max-fppi 0.05 {MORE}
sweep {D} {V2} --class 9 --max-fpr 0.1 {CAMS} --group-by camera
sweep {D} {V2} --class 9 --max-fpr 0.1 {CAMS} --group-by camera --same-sources
sweep {D} {V2} --class 9 --max-fpr 0.2 --group-by "(val_...)"
sweep {D} {V2} --class 9 --max-fpr 0.2 --group-by "(val_...)[0-3]"
sweep {D} {V2} --class 9 --max-fpr 0.05 --group-by none
sweep truth.csv scores.csv --max-fpr 0.2
compare {D} {V1} {V2} --out o
compare {D} {V1} {V2} --class 9 --max-fpr 0.05 --out o
compare {D} {V1} {V2} --max-fppi 0.2 --scope each
compare {D} {V1} {V2} --class 8 --fail-if-worse
compare {D} {V2} {V1} --fail-if-worse
compare {D} {V2} {V1} --fail-if-worse --same-conf --conf 0.4
compare {D} {V1} {V2} {V1} --class 9 --class 4 --out o
compare {D} {V1} {V2} {V1} --same-conf
compare {D} {V2} --class 9 --filters filters.yaml
compare {D} {V1} {V2} --class 9 --review review.csv --fail-if-worse
compare {D} {V1} {V2} --class 9 {CAMS} --group-by camera --fail-if-worse
compare {D} {V1} {V2} --class 9 {CAMS} --group-by camera --same-sources
compare truth.csv scores.csv scores.csv --fail-if-worse
mine {D} {V2} --split val --top 20 --out o
mine {D} {V2} --split val --class 9 --review review.csv --whole-split --out o
video {CLIPS} --all-negative --rule 2/3 --rule 1/1 --out o
video {CLIPS} --truth intervals.csv --max-per-hour 400 --rule 1/1 --rule 3/5 --out o
video {CLIPS} --truth intervals.csv --max-per-hour 500 --scope each --review events.csv --out o
video {CLIPS} --all-negative --max-per-hour 1
video {CLIPS} --all-negative --class smoke --thresholds video.yaml --max-per-hour 100
mine {CLIPS} --truth intervals.csv --top 12 --out o
evaluate {BCCD} {B2} --out o
sweep {BCCD} {B2} --max-fppi 1
sweep {BCCD} {B2} --class WBC --max-fppi 2
sweep {BCCD} {B2} --max-fpr 0.05
compare {BCCD} {B1} {B2} --fail-if-worse
compare {BCCD} {B1} {B2} --max-fpr 0.05 --fail-if-worse
evaluate {PPE}
sweep {PPE} --class Mask --max-fpr 0.05 --out o
sweep {PPE} --max-fppi 0.5 --scope each
evaluate {TRAPS} real/camera-traps/runs/detect/val_2_exp_conf10
sweep {TRAPS} real/camera-traps/runs/detect/val_2_exp_conf10 --max-fpr 0.05
evaluate {COCO}/instances.json {COCO}/fasterrcnn_results.json --map
sweep {COCO}/instances.json {COCO}/fasterrcnn_results.json --class car --max-fpr 0.1
compare {PERSON}/instances.json {PERSON}/yolov3_results.json {PERSON}/fasterrcnn_results.json
evaluate {FAKE}_100.json {FAKE}_fakesegm100_results.json --match mask
evaluate real/ultra-catdog-2023 real/ultra-catdog-2023/runs/detect/val
sweep real/ultra-ewaste-2025 real/ultra-ewaste-2025/runs/detect/val28 --split test --max-fppi 0.5
"""
FILES = {
    "filters.yaml": "min_size: 14\nsuppress: {iou: 0.4, across_classes: true}\n"
    "zones: [{polygon: [[0, 0], [1, 0], [1, 0.15], [0, 0.15]], class: '9'}]",
    "intervals.csv": "clip,class,start,end\n0.avi,smoke,5,12\n1.avi,fire,20,31",
    "events.csv": "clip,class,start,end,mark\n0.avi,smoke,30,40,real\n1.avi,smoke,0,9,false",
    "video.yaml": "format_version: 2\nclasses: {smoke: {conf: 0.8, rule: 2/3}}\ncooldown: 2",
}


def write_inputs() -> None:
    rng = np.random.default_rng(0)
    for folder in ("clips", "clips-pred", "quiet", "quiet-pred"):
        Path(folder).mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    for clip in range(2):
        codec = cv2.VideoWriter_fourcc(*"MJPG")
        writer = cv2.VideoWriter(f"clips/{clip}.avi", codec, 5, (32, 32))
        for frame in range(1, 301):
            writer.write(rng.integers(255, size=(32, 32, 3), dtype=np.uint8))
            if rng.random() < 0.3:
                row = f"{rng.integers(2)} 0.5 0.5 0.2 0.2 {rng.uniform(0.1, 1):.3f}"
                Path(f"clips-pred/{clip}_{frame}.txt").write_text(row)
        writer.release()
    for image in range(150):
        cv2.imwrite(f"quiet/q{image}.jpg", rng.integers(255, size=(96, 96, 3), dtype=np.uint8))
        row = f"9 0.5 0.5 0.2 0.2 {0.02 + rng.random() ** 8 / 2:.3f}"
        Path(f"quiet-pred/q{image}.txt").write_text(row)
    defects = rng.random(200) < 0.4
    truth = [f"{n}.jpg,{'defect' if has else ''}" for n, has in enumerate(defects)]
    scores = [f"{n}.jpg,defect,{rng.beta(2 + 3 * has, 3):.3f}" for n, has in enumerate(defects)]
    Path("truth.csv").write_text("\n".join(["image,class", *truth]))
    Path("scores.csv").write_text("\n".join(["image,class,score", *scores]))

    printed_by("evaluate {D} {V2} --class 9 --out o")
    boxes = Path("o/false_positives.csv").read_text().splitlines()[1:7]
    marks = [
        ",".join([*cells[:2], *cells[3:7], mark])
        for cells, mark in zip(
            (box.split(",") for box in boxes), ["real", "false", "unsure"] * 2, strict=True
        )
    ]
    Path("review.csv").write_text("\n".join(["image,class,x1,y1,x2,y2,mark", *marks]))


def printed_by(command: str) -> str:
    shutil.rmtree("o", ignore_errors=True)
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = main(shlex.split(command.format(**NAMES)))
    return f"$ {command}\n{printed.getvalue()}exit {status}\n".replace(os.getcwd(), ".")


def snapshot(out: Path) -> None:
    Path("fixtures").symlink_to(ROOT / "fixtures")
    Path("stored").symlink_to(ROOT / "tests/stored")
    if real := os.environ.get("FPEVAL_REAL_DATA"):
        Path("real").symlink_to(real)
    write_inputs()
    for number, command in enumerate(COMMANDS.strip().splitlines(), start=1):
        if "real/" in command.format(**NAMES) and not real:
            continue
        (folder := out / f"{number:02}").mkdir(parents=True)
        (folder / "text").write_text(printed_by(command))
        for file in Path("o").glob("[a-z]*.*"):
            shutil.copy(file, folder)
        if not command.startswith("mine"):
            plain = command.removesuffix(" --out o")
            (folder / "json").write_text(printed_by(f"{plain} --json"))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    # The same folder each time, since the output names it.
    work = Path(tempfile.gettempdir(), "fpeval-snapshot")
    work.mkdir()
    try:
        os.chdir(work)
        snapshot(target)
    finally:
        shutil.rmtree(work)
