import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

import pytest
from scenes import DIGITS, ROOT, V1, V2, random_scenes, write

import fpeval


def test_the_document_has_the_fixed_keys_and_equals_pythons(run):
    outcome = run("evaluate", DIGITS, V2, "--class", 9, "--json")
    document = outcome.json
    assert document == fpeval.evaluate(str(DIGITS), str(V2), classes="9").at(0.25).to_dict()
    assert document.keys() >= {"schema", "settings", "notes", "classes", "overall"}
    point = document["classes"]["9"]
    assert point["boxes"].keys() >= set(
        "tp fp fn ignored precision recall fppi fppi_interval fp_types".split()
    )
    assert point["images"].keys() >= set("tp fp tn fn excluded fpr fpr_interval".split())
    assert list(point["summary"]) == ["ap", "roc_auc", "lamr", "froc", "olrp"]
    assert f"{document['counts']['images_with_detections']} with any detection" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["evaluate", V2, "--map", "--negatives-per-day", 100_000], 0),
        (["evaluate", V2, "--class", 9, "--conf", 0.8, "--max-fpr", 0.05], 0),
        (["evaluate", V2, "--class", 9, "--max-fpr", 0.05, "--min-recall", 0.5], 1),
        (["sweep", V2], 0),
        (["sweep", V2, "--class", 9, "--conf", "0.005,0.5", "--negatives-per-day", 1000], 0),
        (["sweep", V2, "--max-fppi", 0.2, "--min-precision", 0.7], 0),
        (["sweep", V2, "--max-fpr", 0.001], 1),
        (["compare", V1, V2, "--fail-if-worse", "--class", 9], 0),
        (["compare", V1, V2, "--fail-if-worse", "--class", 8], 1),
        (["compare", V2, V1], 0),
        (["compare", V2, V1, V2, "--fail-if-worse", "--same-conf"], 1),
    ],
)
def test_exit_status_and_width(run, arguments, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run(arguments[0], DIGITS, *arguments[1:])
    assert outcome.status == status
    assert (
        40
        < max(len(line) for line in outcome.out.splitlines() if not line.startswith("  fpeval"))
        <= 100
    )
    assert run(arguments[0], DIGITS, *arguments[1:], "--markdown").out.count("| :-- |") > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "absent.yaml", V2], "absent.yaml: no such file"),
        (["evaluate", DIGITS, "absent"], "absent: no such file"),
        (["evaluate", DIGITS, V2, "--conf", 25], "--conf must be from 0 to 1"),
        (["evaluate", DIGITS, V2, "--conf", "nan"], "--conf must be from 0 to 1"),
        (["evaluate", DIGITS, V2, "--max-fpr", 5], "1% is 0.01"),
        (["evaluate", DIGITS, V2, "--match-iou", 0], "--match-iou"),
        (["evaluate", DIGITS, V2, "--split", "train"], "--split val or test"),
        (["evaluate", DIGITS, V2, "--match", "mask"], "only plain boxes"),
        (["evaluate", DIGITS, V2.with_name("predict-test")], "--split test"),
        (["sweep", DIGITS, V2, "--conf", "0.5:0.1:0.1"], "start:stop:step"),
        (["sweep", DIGITS, V2, "--test-split", "test"], "give a budget"),
        (["compare", DIGITS, V2], "at least two runs"),
        (["compare", DIGITS, V1, V2, "--same-conf", "--max-fpr", 0.1], "--same-conf"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    outcome = run(*arguments)
    assert (outcome.status, outcome.out, outcome.err.count("Error:")) == (2, "", 1)
    assert message in outcome.err


def test_a_range_of_confs_includes_both_ends_exactly(run):
    point = run("sweep", DIGITS, V2, "--class", 9, "--conf", "0.1:0.4:0.1", "--json").json[
        "overall"
    ]
    assert [row["conf"] for row in point["sweep"]] == [0.1, 0.2, 0.3, 0.4]
    curve = fpeval.evaluate(DIGITS, V2).curve("9")
    assert point["best"]["f1"]["boxes"]["f1"] == curve["f1"].max()
    assert point["best"]["youden"]["images"]["youden"] == (curve["tpr"] - curve["fpr"]).max()


def test_flags_win_over_the_config(run, tmp_path):
    config = write(
        tmp_path / "c.yaml",
        f"data: {DIGITS}\npred: {V2}\nclass: [9, 3]\nconf: 0.5\nmatch_iou: 0.6\nmap: yes\nsame-conf: true",
    )
    settings = run("evaluate", "--config", config, "--conf", 0.4, "--json").json["settings"]
    assert (settings["classes"], settings["conf"], settings["match_iou"]) == (["9", "3"], 0.4, 0.6)
    assert (
        "'max_frp' is not an option"
        in run("evaluate", "--config", write(config, "max_frp: 0.1")).err
    )


@pytest.mark.parametrize(
    "config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_example_configs_work_from_anywhere(run, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(config.stem, "--config", config).status == 0


def python(code, **streams):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=not streams, text=True, check=True, **streams
    )


def test_help_and_version_load_nothing_heavy():
    code = "import sys; from fpeval.cli.main import main; main(['--version']); main(['sweep', '-h']); assert 'numpy' not in sys.modules"
    printed = python(code).stdout
    assert printed.startswith(f"fpeval {fpeval.__version__}")
    assert "Budget:" in printed


def test_evaluate_works_where_opencv_and_torch_cannot_load(tmp_path):
    arguments = ["evaluate", str(DIGITS), str(V2), "--out", str(tmp_path)]
    python(
        f"import sys; sys.modules['cv2'] = sys.modules['torch'] = None; from fpeval.cli.main import main; sys.exit(main({arguments}))"
    )
    assert "OpenCV cannot be loaded" in (tmp_path / "report.html").read_text()


def test_a_long_read_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    python(
        "import time; from fpeval.core.parallel import process_map; list(process_map(time.sleep, [0.3] * 5, 'Reading'))",
        stderr=terminal,
    )
    os.set_blocking(screen, False)
    assert b"Reading" in os.read(screen, 4096)


def test_evaluating_json_loads_no_reader_of_tables(tmp_path):
    labels, results = random_scenes(0)
    files = write(tmp_path / "labels.json", labels), write(tmp_path / "results.json", results)
    code = "import sys, fpeval; fpeval.evaluate(*sys.argv[1:], as_is=True).curves(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, *files], text=True).split()
    assert {"pyarrow", "scipy", "rich", "filelock", "yaml"}.isdisjoint(loaded)
