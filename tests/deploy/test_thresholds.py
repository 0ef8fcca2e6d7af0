from pathlib import Path

import pytest
import yaml
from scenes import (
    DIGITS,
    ROOT,
    V2,
    boxes,
    inside,
    notes_of,
    refused,
    write,
)

import fpeval

STORED = ROOT / "tests/stored"


def test_evaluate_reads_what_sweep_wrote(tmp_path, run):
    chosen = run(
        "sweep",
        DIGITS,
        V2,
        "--class",
        9,
        "--class",
        3,
        "--max-fpr",
        0.1,
        "--out",
        tmp_path,
        "--json",
    ).json
    again = run(
        "evaluate",
        DIGITS,
        V2,
        "--thresholds",
        tmp_path / "thresholds.yaml",
        "--max-fpr",
        0.1,
        "--json",
    )
    assert (again.status, list(again.json["classes"])) == (0, ["9", "3"])
    for name, point in again.json["classes"].items():
        assert (point["conf"], point["boxes"]) == (
            chosen["classes"][name]["conf"],
            chosen["classes"][name]["boxes"],
        )
    assert again.json["overall"]["boxes"]["fp"] == sum(
        point["boxes"]["fp"] for point in chosen["classes"].values()
    )
    file = yaml.safe_load((tmp_path / "thresholds.yaml").read_text())
    assert (file["format_version"], file["budget"]["max_fpr"], file["provenance"]["split"]) == (
        3,
        0.1,
        "val",
    )


def test_a_failed_sweep_leaves_no_conf_to_ship(tmp_path, run):
    assert run("sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.1, "--out", tmp_path).status == 0
    assert run("sweep", DIGITS, V2, "--class", 9, "--max-fpr", 0.001, "--out", tmp_path).status == 1
    assert (
        "budget was not met"
        in run("evaluate", DIGITS, V2, "--thresholds", tmp_path / "thresholds.yaml").err
    )


def test_stored_thresholds_of_format_1_open():
    stored = fpeval.Thresholds.load(STORED / "thresholds-v1.yaml")
    assert (stored.confs, stored.scope, stored.budget.max_fpr) == ({"9": 0.492}, None, 0.05)
    assert (stored.classes["9"].evidence.negatives, stored.provenance.split) == (145, "val")


def test_in_format_1_a_class_with_no_conf_takes_the_shared_one(tmp_path):
    text = "format_version: 1\nclasses: {'9': {conf: null, evidence: {feasible: false, guaranteed: false, basis: closest}}, '3': {conf: 0.3}}\noverall: {conf: 0.6}"
    reading = fpeval.evaluate(DIGITS, V2, thresholds=write(tmp_path / "t.yaml", text)).at()
    assert reading.confs == {"9": 0.6, "3": 0.3}
    assert notes_of(reading)["shared_conf_used"] == {"names": ["9"]}


def test_stored_thresholds_of_format_2_open_whole():
    images, video = (
        fpeval.Thresholds.load(STORED / f"thresholds-v2{kind}.yaml") for kind in ("", "-video")
    )
    assert (images.scope, list(images.confs), images.budget.max_fppi) == ("each", ["9", "3"], 1)
    assert (
        images.predict_arguments.items()
        >= {"conf": 0.25, "imgsz": (128, 64), "iou": 0.5, "max_det": 50}.items()
    )
    assert (video.scope, video.classes["9"].rule, video.cooldown, video.inference.stride) == (
        "total",
        "2/3",
        5,
        2,
    )
    for stored in (images, video):
        assert yaml.safe_load(stored.to_yaml()) == yaml.safe_load(
            Path(stored.source).read_text()
        ) | {"format_version": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "format_version: 2\nclasses: {a: {conf: 0.5}}\nfilter: {min_size: 3}",
            "unknown key `filter`",
        ),
        (
            "format_version: 2\nclasses: {a: {conf: 0.5, rules: 3/5}}",
            "unknown key `classes.a.rules`",
        ),
        (
            "format_version: 2\nclasses: {a: {conf: 0.5}}\ninference: {iou: 0.5}",
            "unknown key `inference.iou`",
        ),
        ("format_version: 1\nclasses: {a: {conf: 0.5}}\nscope: each", "unknown key `scope`"),
        ("format_version: 2\nclasses: {a: {conf: 50}}", "a conf from 0 to 1"),
        ("format_version: 2\nclasses: {a: {conf: 0.5, rule: 5/3}}", "N/M"),
        ("format_version: 2\nclasses: {a: {conf: 0.5}}\nscope: all", "scope"),
    ],
)
def test_a_file_that_would_not_do_what_it_says_is_refused(tmp_path, text, message):
    with refused(f"t.yaml: .*{message}"):
        fpeval.Thresholds.load(write(tmp_path / "t.yaml", text))


def test_stored_predictions_of_format_1_open(tmp_path):
    result = fpeval.evaluate(
        {f"val_000{n}.jpg": [] for n in range(4)}, STORED / "predictions-v1.parquet"
    )
    assert (boxes(result.at().point()), inside(result).floor.conf, len(result.names)) == (
        (0, 11, 0),
        0.1,
        10,
    )
    clips = write(tmp_path / "short.avi", "")
    counts = fpeval.video(clips, STORED / "video-v1.parquet", all_negative=True).to_dict()["counts"]
    assert (counts["frames"], counts["hours"]) == (4, pytest.approx(0.4 / 3600))


def test_files_of_a_later_format_are_refused(tmp_path):
    from pyarrow import parquet

    with pytest.raises(fpeval.InputError, match="format version 4"):
        fpeval.Thresholds.load(write(tmp_path / "t.yaml", "format_version: 4"))
    table = parquet.read_table(STORED / "predictions-v1.parquet")
    parquet.write_table(
        table.replace_schema_metadata({"fpeval": '{"format_version": 2}'}), tmp_path / "p.parquet"
    )
    with pytest.raises(fpeval.InputError, match="format version 2"):
        fpeval.evaluate(DIGITS, tmp_path / "p.parquet")


def test_stored_thresholds_of_format_3_open_whole():
    path = ROOT / "tests/stored/thresholds-v3.yaml"
    stored = fpeval.Thresholds.load(path)
    assert yaml.safe_load(stored.to_yaml()) == yaml.safe_load(path.read_text())
    assert (stored.model_names[9], stored.renamed, stored.cameras) == (
        "9",
        {"9": "nine"},
        ("gate", "yard"),
    )
    assert (stored.filters.min_ratio, stored.entry("nine").recall) == (0.2, 1)
