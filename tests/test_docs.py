"""The manual says what the code does."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text("utf-8")


def test_the_table_of_learners_is_what_they_declare(capsys):
    runpy.run_path(str(ROOT / "docs/learner_table.py"), run_name="__main__")
    assert capsys.readouterr().out in text("docs/learners.md")


def test_the_reference_pages_are_what_the_code_declares(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    pages = runpy.run_path(str(ROOT / "docs/reference.py"))["pages"]()
    stale = [name for name, page in pages.items() if page != text(f"docs/{name}")]
    assert stale == [], "run `python docs/reference.py`"


def test_the_api_reference_has_every_public_name():
    shown = text("docs/api.md")
    for line in text("tests/public_surface.txt").splitlines():
        *path, owner, name = ["", *line.split()[0].split(".")]
        if "swarm" in (*path, owner) and name != "losses":
            assert f"### {name}\n" in shown or f"\n{owner}.{name}" in shown, line


def test_the_readme_shows_the_example_script():
    assert text("examples/predator_prey.py") in text("README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        file = page.parent / target if target else page
        assert file.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(file), re.MULTILINE)
            assert anchor in (heading.lower().replace(" ", "-") for heading in headings)
