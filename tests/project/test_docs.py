"""The manual's examples run, page by page, and print what it shows. Its links lead somewhere."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ENVIRONMENT, ROOT, run_command

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|yaml|r)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# Times, memory and the last digits of a mean depend on the machine.
MACHINE_DEPENDENT = re.compile(r"[\d.,]+(?= (?:s|MB)\b| \([\d,]+ s)|(?<=\.\d{8})\d+")
R_TUTORIAL = ROOT / "docs/tutorials/methods-paper.md"


def matches_output(expected, actual):
    """An ellipsis stands for any lines."""
    parts = (re.escape(MACHINE_DEPENDENT.sub("#", part)) for part in expected.split("…\n"))
    return re.fullmatch(
        "(?:.*\n)*".join(parts), MACHINE_DEPENDENT.sub("#", re.sub(" +$", "", actual, flags=re.MULTILINE))
    )


def run_examples(directory, page, with_r):
    """A block whose first line names a file is saved. Python blocks after the first may use gms_hpc."""
    shutil.copytree(ROOT / "jobs", directory / "jobs")
    environment, script = {"PATH": f"{Path(sys.executable).parent}:{ENVIRONMENT['PATH']}", "PYTHONUNBUFFERED": "1"}, ""
    for language, text, expected in EXAMPLE.findall(page.read_text()):
        if file_name := re.match(r"# (\w+\.(py|yaml|R))\n", text):
            (directory / file_name[1]).write_text(text)
            continue
        if ".R:" in text and not with_r:
            continue
        if language == "python":
            command, script = [sys.executable, "-c", script + text], "import gms_hpc\n"
        else:
            command = ["bash", "-euc", f"exec 2>&1\n{text}"]
        result = run_command(command, environment, cwd=directory)
        assert result.returncode == (2 if expected.startswith("gms-hpc: ") else 0), text + result.stdout + result.stderr
        assert not expected or matches_output(expected, result.stdout), text + result.stdout


@pytest.mark.manual
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_is_shown(tmp_path, page):
    run_examples(tmp_path, page, with_r=False)


@pytest.mark.r
def test_the_tutorial_with_its_rival_in_r(tmp_path):
    run_examples(tmp_path, R_TUTORIAL, with_r=True)


def test_a_wrong_digit_or_a_lost_line_is_noticed():
    assert matches_output("TPR 0.53 in 2.2 s\n…\nend\n", "TPR 0.53 in 14 s\nmore\nend\n")
    assert not matches_output("TPR 0.53\n", "TPR 0.54\n")
    assert not matches_output("TPR 0.53\n", "Caution\nTPR 0.53\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
