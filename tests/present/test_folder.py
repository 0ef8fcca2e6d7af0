"""Writing into a folder loses nothing."""

import json
import threading

import pytest
from scenes import (
    DIGITS,
    V2,
    write,
)


def test_two_commands_at_once_lose_no_thresholds(tmp_path):
    from fpeval.present.folder import write_folder

    both_writing = threading.Barrier(2, timeout=2)

    def save(text):
        def writer(path):
            path.write_text(text)
            both_writing.wait()

        write_folder(tmp_path, {"thresholds.yaml": writer})

    threads = [threading.Thread(target=save, args=[text]) for text in ("first", "second")]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert {path.read_text() for path in tmp_path.rglob("thresholds.yaml")} == {"first", "second"}


def test_an_edit_made_while_a_command_writes_is_kept(tmp_path):
    from fpeval.present.folder import write_folder

    def write_and_edit(path):
        path.write_text("new")
        write(tmp_path / "a.csv", "edited")

    write_folder(tmp_path, {"a.csv": lambda path: path.write_text("old")})
    write_folder(tmp_path, {"a.csv": write_and_edit})
    assert {path.read_text() for path in tmp_path.rglob("a.csv")} == {"new", "edited"}


def test_only_our_own_files_are_replaced(tmp_path, run):
    arguments = "evaluate", DIGITS, V2, "--class", 9, "--out", tmp_path
    mine = write(tmp_path / "results.json", "mine")
    assert run(*arguments).status == 2
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")
    mine.rename(tmp_path / "notes.txt")
    assert [run(*arguments).status, run(*arguments, "--conf", 0.5).status] == [0, 0]
    write(tmp_path / "images.csv", "edited")
    assert "images.csv" in run(*arguments).err
    assert json.loads((tmp_path / "results.json").read_text())["overall"]["conf"] == 0.5
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_failed_write_changes_nothing(tmp_path):
    from fpeval.present.folder import write_folder

    write_folder(tmp_path, {"a": lambda path: path.write_text("old")})
    with pytest.raises(ZeroDivisionError):
        write_folder(tmp_path, {"a": lambda path: path.write_text("new"), "b": lambda path: 1 / 0})
    assert {path.name: path.read_text()[:3] for path in tmp_path.glob("[!.]*")} == {"a": "old"}
    assert not list(tmp_path.glob("*.partial"))
