"""Time fpeval beside its peers, and check that the answers agree. Prints Markdown rows."""

from __future__ import annotations

import argparse
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.generate import Run, Shape, write_footage
from bench.models import time_decoding, time_long_clip, time_watch, time_weights
from bench.timing import Timing, agree, command, paired, program, row, run

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
ULTRAFAST = "ultrafast_pycocotools"
FILTERS = """
min_size: 12
zones: [{polygon: [[0, 0], [1, 0], [1, 0.1], [0, 0.1]]}]
suppress: {iou: 0.4, across_classes: true}
"""
SHAPES = {
    "80 classes": Shape(),
    "one class": Shape(classes=1),
    "1,000 classes": Shape(classes=1000),
    "150 objects an image": Shape(images=2500, labels=375_000, classes=1),
    "95% empty images": Shape(labels=1800, empty=0.95),
    "labels with polygons": Shape(polygons=True),
    "20,000 classes": Shape(labels=10_000, detections=20_000, classes=20_000),
    "ten times": Shape(50_000, 360_000, 7_300_000),
    "a million images": Shape(1_000_000, 1_000_000, 10_000_000, empty=0.5),
}


class Benchmark:
    """Each public method is a section that can be named on the command line."""

    def __init__(self, work: Path, rounds: int, seed: int) -> None:
        self.work, self.rounds, self.seed = work / f"seed-{seed}", rounds, seed
        self.main = self._run("80 classes")

    def _run(self, shape: str, version: int = 1) -> Run:
        return Run(SHAPES[shape], self.work / shape.replace(" ", "-"), version, self.seed)

    def _files(self, made: Run) -> tuple[str, str]:
        return made.path("labels.json"), made.path("pred.json")

    def core(self) -> None:
        files, arrays = self._files(self.main), self.work / "arrays.pickle"
        labels = self.main.labels | {"images": np.arange(self.main.shape.images)}
        arrays.write_bytes(pickle.dumps((labels, self.main.detections)))
        ours, threaded, two, ultrafast, hot, cli, saved, memory, matching = paired(
            program("fpeval_curves", *files),
            program("fpeval_beside_a_thread", *files),
            program("fpeval_curves", *files, 2),
            program("coco", ULTRAFAST, *files),
            program("coco", "hotcoco", *files),
            command("evaluate", *files, "--json"),
            program("fpeval_curves", files[0], self.main.path("pred.parquet")),
            program("fpeval_arrays", arrays),
            program("coco", ULTRAFAST, *files, "in process"),
            rounds=self.rounds,
        )
        for answer in (
            ultrafast.answer,
            hot.answer,
            memory.answer,
            cli.answer["overall"]["summary"],
        ):
            agree(ours.answer["ap"], answer["ap"])
        agree(ours.answer["ap"], saved.answer["ap"], 1e-4)
        row("COCO JSON to all curves, Python", ours, "ultrafast-pycocotools", ultrafast)
        row("The same", ours, "hotcoco", hot)
        row("The same, with another thread alive", threaded, "ultrafast-pycocotools", ultrafast)
        row("The same, with `workers=2`", two, "ultrafast-pycocotools", ultrafast)
        row("`fpeval evaluate --json`", cli, "ultrafast-pycocotools", ultrafast)
        row("Arrays to all curves, in process", memory, "its evaluate and accumulate", matching)
        row("Our Parquet to all curves, Python", saved, "it, on the JSON", ultrafast)

    def shapes(self) -> None:
        for shape in list(SHAPES)[1:6]:
            files = self._files(self._run(shape))
            ours, cli, peer = paired(
                program("fpeval_curves", *files),
                command("evaluate", *files, "--json"),
                program("coco", ULTRAFAST, *files),
                rounds=self.rounds,
            )
            agree(ours.answer["ap"], peer.answer["ap"])
            row(f"{shape}, Python", ours, "ultrafast-pycocotools", peer)
            row(f"{shape}, command line", cli, "ultrafast-pycocotools", peer)

    def classes(self) -> None:
        many, most = self._run("1,000 classes"), self._run("20,000 classes")
        few, more = paired(
            *(command("evaluate", *self._files(made), "--json") for made in (self.main, many)),
            rounds=self.rounds,
        )
        row("`evaluate --json`, 1,000 classes", more, "80 classes", few)
        few, more = paired(
            *(
                command("sweep", *self._files(made), "--max-fpr", 0.01, "--scope", "each")
                for made in (self.main, many)
            ),
            rounds=self.rounds,
        )
        row("`sweep --max-fpr 0.01 --scope each`, 1,000 classes", more, "80 classes", few)
        for shape, made in (("1,000 classes", many), ("20,000 classes", most)):
            second = self._run(shape, 2).path("pred.json")
            row(f"`compare`, {shape}", run(command("compare", *self._files(made), second)))

    def features(self) -> None:
        (rules := self.work / "filters.yaml").write_text(FILTERS)
        for shape in ("80 classes", "ten times"):
            made = self._run(shape)
            options = {
                "Filters": {"filters": str(rules)},
                "A review of 2,000 marks": {"review": made.path("review.csv")},
                "Without the checks of alignment": {"as_is": True},
                "Without the test of dependence": {"group_by": "none"},
            }
            for way, timed in (("command line", _evaluate_command), ("Python", _evaluate_program)):
                plain, *others = paired(
                    *(timed(self._files(made), each) for each in ({}, *options.values())),
                    rounds=self.rounds if made.shape == self.main.shape else 3,
                )
                for name, timing in zip(options, others, strict=True):
                    row(f"{name}, {shape}, {way}", timing, "`evaluate`", plain)

    def startup(self) -> None:
        numpy, usage, small = paired(
            [sys.executable, "-c", "import numpy"],
            command("--help"),
            command("evaluate", FIXTURES / "digits/data.yaml", FIXTURES / "runs/v2/predict-val"),
            rounds=3 * self.rounds,
        )
        row("`fpeval --help`", usage, "`import numpy`", numpy)
        row("`evaluate` on the fixtures", small, "`import numpy`", numpy)

    def choose(self) -> None:
        files = self._files(self.main)
        budgets = ["--max-fpr 0.01", "--max-fppi 0.05", "--min-recall 0.5", "--min-precision 0.3"]
        sweeps = (command("sweep", *files, *budget.split(), "--json") for budget in budgets)
        plain, *chosen = paired(command("evaluate", *files, "--json"), *sweeps, rounds=self.rounds)
        for budget, timing in zip(budgets, chosen, strict=True):
            row(f"`sweep {budget}`, 80 classes", timing, "`evaluate`", plain)

    def readers(self) -> None:
        labels, pred = self._files(self.main)
        predictions = [
            "pred_text",
            "pred.csv",
            "pred.jsonl",
            "pred_table.parquet",
            "pred_dataset.json",
            "pred_to_csv",
            "pred_to_json",
        ]
        cases = {name: (labels, self.main.path(name)) for name in predictions}
        for name in ("yolo", "voc", "cvat.xml", "studio.json", "labels.csv"):
            cases[name] = self.main.path(name), self.main.path("pred.parquet")
        for name, files in cases.items():
            ours, coco = paired(
                program("fpeval_curves", *files), program("fpeval_curves", labels, pred), rounds=3
            )
            agree(ours.answer["ap"], coco.answer["ap"], 1e-3)
            row(f"Reader: {name}", ours, "COCO JSON", coco)

    def report(self) -> None:
        out = self.work / "report"
        shutil.rmtree(out, ignore_errors=True)
        row(
            "`evaluate --out`",
            run(
                command(
                    "evaluate", self.main.path("yolo"), self.main.path("pred.parquet"), "--out", out
                )
            ),
        )
        (opened,) = paired(program("open_report", out / "report.html"), rounds=3)
        size = (out / "report.html").stat().st_size / 1e6
        print(f"| The report | {size:.1f} MB, opens in {opened.seconds:.2f} s |", flush=True)

    def video(self) -> None:
        if not (root := self.work / "footage").exists():
            write_footage(root, hours=100)
        sweep = command(
            "video", root / "clips", root / "pred.parquet", "--all-negative", "--max-per-hour", 1
        )
        (timing,) = paired([*sweep, "--rule", "1/1", "--rule", "3/5", "--json"], rounds=3)
        agree(timing.answer["counts"]["hours"], 100, 1e-6)
        row("`video`, 100 hours at 10 fps, two rules", timing)

    def text(self) -> None:
        files = self.main.path("yolo"), self.main.path("pred_text")
        (ours,) = paired(command("evaluate", *files, "--json"), rounds=self.rounds)
        everything = run(command("evaluate", *files, "--json", "--conf", 0))
        peer = run(program("supervision", *files))
        # supervision matches by IoU first, so its count of hits differs a little.
        agree(everything.answer["overall"]["boxes"]["precision"], peer.answer["precision"], 2e-3)
        row("YOLO text folders, command line", ours, "supervision", peer)

    def pycocotools(self) -> None:
        files = self._files(self.main)
        ours, peer = paired(
            program("fpeval_curves", *files), program("coco", "pycocotools", *files), rounds=1
        )
        agree(ours.answer["ap"], peer.answer["ap"])
        row("COCO JSON to all curves, Python", ours, "pycocotools", peer)

    def compare(self) -> None:
        files = *self._files(self.main), self._run("80 classes", 2).path("pred.json")
        ours, python, peer = paired(
            command("compare", *files, "--json"),
            program("fpeval_compare", *files),
            program("hotcoco_compare", *files, 1000),
            rounds=3,
        )
        row("`compare`, 1,000 resamples", ours, "hotcoco", peer)
        row("The same, Python", python, "hotcoco", peer)

    def scale(self) -> None:
        timings: dict[str, list[Timing]] = {}
        for shape in ("80 classes", "ten times"):
            files, out = self._files(self._run(shape)), self.work / f"out-{len(timings)}"
            for name, arguments in {
                "evaluate": ("evaluate", *files),
                "sweep": ("sweep", *files, "--max-fpr", 0.01),
                "compare": ("compare", *files, self._run(shape, 2).path("pred.json")),
                "evaluate --out": ("evaluate", *files, "--out", out),
            }.items():
                timings.setdefault(name, []).append(run(command(*arguments, "--json")))
        for name, (small, large) in timings.items():
            row(f"`{name}` at ten times the size", large, "at one", small)

    def million(self) -> None:
        files = self._files(self._run("a million images"))
        row(
            "`evaluate`, a million images, ten million detections",
            run(command("evaluate", *files, "--json")),
        )


def _evaluate_command(files: tuple[str, str], options: dict[str, object]) -> list[str]:
    flags = (f"--{key.replace('_', '-')}" + f"={v}" * (v is not True) for key, v in options.items())
    return command("evaluate", *files, "--json", *flags)


def _evaluate_program(files: tuple[str, str], options: dict[str, object]) -> list[str]:
    return program("fpeval_document", *files, json.dumps(options))


def main() -> None:
    sections = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0, help="another gives other inputs")
    parser.add_argument("--work", type=Path, help="keep the generated inputs here")
    parser.add_argument("--weights", help="time these trained weights, on --images and --clip")
    parser.add_argument("--images", type=Path, help="a folder, repeated to make 1,000")
    parser.add_argument("--clip", type=Path)
    parser.add_argument("--data", type=Path, help="their data.yaml, on which to time `watch`")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (given.work or Path(scratch)).resolve()
        print("| Path | fpeval | Beside | Time ratio |\n|---|---|---|---|")
        if given.weights:
            time_weights(work, given.weights, given.images, given.clip, given.device, given.rounds)
        if given.weights and given.images:
            time_decoding(work, given.weights, given.images)
        if given.weights and given.clip:
            time_long_clip(work, given.weights, given.clip, given.device)
        if given.weights and given.data:
            time_watch(work, given.weights, given.data)
        for section in given.sections or ([] if given.weights else sections):
            getattr(Benchmark(work, given.rounds, given.seed), section)()


main()
