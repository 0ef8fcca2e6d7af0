"""Run every fpeval command and every piece of Python that the manual shows."""

import re
import shlex

import pytest
from scenes import ROOT, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_as_written(line, run):
    """A command exits with 0, unless a comment after it says otherwise."""
    command, _, comment = line.partition("  # exits ")
    outcome = run(*shlex.split(command.partition(" > ")[0])[1:])
    assert outcome.status == int(comment[:1] or 0), "\n".join([line, outcome.out, outcome.err])
    return outcome.out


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
            printed = run_as_written(lines[0].removeprefix("$ "), run)
            for passage in "\n".join(lines[1:]).split("\n...\n"):
                assert passage in printed
        elif language == "sh":
            for line in lines:
                if line.startswith("fpeval"):
                    run_as_written(line, run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
