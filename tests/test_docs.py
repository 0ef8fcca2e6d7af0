"""Run every fpeval command and every piece of Python that the manual shows."""

import re
import shlex
import shutil

import pytest
from scenes import DIGITS, ROOT, write, write_clip

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def project(tmp_path, monkeypatch, weights):
    """The files that the manual takes a reader to have."""
    for folder in ("fixtures", "configs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for name in ("best.pt", "old.pt", "new.pt"):
        shutil.copy(weights, tmp_path / name)
    for split, first in (("train", 0), ("val", 4), ("", 8)):
        for source in sorted(DIGITS.parent.glob("*/val/*")):
            if first <= int(source.stem[4:]) < first + 4 and (split or source.suffix == ".jpg"):
                folder = f"{source.parts[-3]}/{split}" if split else "empty-scenes"
                write(tmp_path / folder / source.name, source.read_bytes())
    write(tmp_path / "data.yaml", f"train: images/train\nval: images/val\nnames: {list(range(10))}")
    write_clip(tmp_path / "clips/yard.avi", 20)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(sh|console|python)", p.read_text())],
    ids=lambda page: page.name,
)
def test_the_examples_work_as_written(page, project, run):
    names = {}
    for language, file, body in BLOCK.findall(page.read_text()):
        lines = body.replace("\\\n", "").splitlines()
        if file:
            write(file, body)
        elif language == "python":
            exec(body, names)
        elif language == "console":
            printed = run(*shlex.split(lines[0])[2:]).out
            for passage in "\n".join(lines[1:]).split("\n...\n"):
                assert passage in printed
        elif language == "sh":
            for line in lines:
                if line.startswith("fpeval"):
                    outcome = run(*shlex.split(line.partition(" > ")[0])[1:])
                    assert outcome.status in (0, 1), outcome.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
