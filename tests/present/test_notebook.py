"""Results at a prompt and in a notebook, and predictions as other libraries hold them."""

import re

import nbformat
import numpy as np
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient
from scenes import DIGITS, ROOT, V1, V2, F, G, refused

import fpeval


def test_the_example_notebook_runs_in_a_real_kernel(tmp_path, monkeypatch):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    (here := tmp_path / "examples").mkdir()
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/ship-a-conf.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": here}}).execute()
    shown = [cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"]
    assert "17 of 145" in shown[0]["text/html"] and "Ship conf 0.492" in shown[3]["text/html"]
    assert "image/png" in shown[1] and "image/png" in shown[4]
    assert "PASS" in shown[5]["text/plain"]
    assert fpeval.Thresholds.load(here / "ship/thresholds.yaml").of("9") == 0.492


def test_a_result_prints_what_the_command_does(run):
    printed = run("evaluate", DIGITS, V2, "--class", "9").out
    shown = repr(fpeval.evaluate(DIGITS, V2, classes="9").at(0.25))
    assert "17 of 145" in shown
    # Only the advice on how to review is spelled for each.
    assert re.sub(r"(?s)Add --out DIR.*?review\.csv", "", printed).strip() == re.sub(
        r"(?s)Write it to.*?review\.csv'`", "", shown
    )


def test_a_class_name_stays_text():
    name = "<img src=x>$a$"
    result = fpeval.evaluate([[[*G, 0]]], [[[*F, 0.9, 0]]], names=[name], floor=0.1)
    assert "<img" not in result._repr_html_() and "&lt;img src=x&gt;" in result._repr_html_()


def test_plots_and_tables_hold_the_figures():
    reading = fpeval.evaluate(DIGITS, V2, classes="9").at(0.25)
    axes = Figure().subplots()
    assert reading.plot("roc", ax=axes) is axes.figure
    assert [17 / 145, 88 / 95] in [line.get_xydata().tolist()[0] for line in axes.lines]
    assert len(reading.show(5).axes) == 5
    assert reading.to_pandas().set_index("class").loc["9", "fp"] == 24
    assert len(reading.to_polars("false_positives")) == 24
    with refused("kind"):
        reading.plot("pie")
    comparison = fpeval.compare(DIGITS, V1, V2, classes="9", max_fpr=0.05)
    assert comparison.to_pandas()["verdict"][0] == "better" and "better" in repr(comparison)
    assert comparison.plot().axes and comparison.show(2).axes


def test_video_shows_itself_too(project):
    footage = fpeval.video("clips", "best.pt", all_negative=True, conf=0.05)
    assert len(footage.to_pandas()) == len(footage.events()["false"]) > 0
    assert "an hour" in repr(footage) and footage.plot().axes and len(footage.show(1).axes) == 1


@pytest.mark.parametrize("kind", ["supervision", "tensors", "lists"])
def test_other_libraries_predictions_count_like_arrays(kind):
    import supervision as sv
    import torch

    rows = [np.array([[*G, 0.875, 0], [*F, 0.5, 1]]), np.zeros((0, 6)), np.array([[*F, 0.75, 0]])]
    labels = [[[*G, 0]], [[*G, 1]], []]

    def held(own):
        parts = {"boxes": own[:, :4], "scores": own[:, 4], "labels": own[:, 5].astype(int)}
        if kind == "supervision":
            found = sv.Detections(own[:, :4], confidence=own[:, 4], class_id=parts["labels"])
            return found if len(own) else sv.Detections.empty()
        if kind == "lists":
            return {key: values.tolist() for key, values in parts.items()}
        scores = torch.tensor(own[:, 4], dtype=torch.bfloat16, requires_grad=True)
        return {key: torch.tensor(values) for key, values in parts.items()} | {"scores": scores}

    ours = fpeval.evaluate(labels, list(map(held, rows)), floor=0.1).at(0.25)
    assert ours.to_dict() == fpeval.evaluate(labels, rows, floor=0.1).at(0.25).to_dict()
    assert (ours.points[None].boxes.tp, ours.points[None].boxes.fp) == (1, 2)
