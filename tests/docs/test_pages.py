"""The docs agree with the code and with each other."""

import re

from support.examples import blocks_by_section
from support.files import ROOT

from assay.cli.starter.first_suite import SUGGESTED_MODEL
from docs.generate import pages

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").glob("*/README.md")])


def test_the_reference_is_current():
    assert {name: (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8") for name in pages()} == pages()


def test_every_link_leads_somewhere_and_every_page_is_linked():
    linked = set()
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], (
                page.name,
                anchor,
            )
            linked.add(path)
    assert set((ROOT / "docs").rglob("*.md")) - linked == set()


def test_every_page_with_examples_is_run_by_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    run = set(re.findall(r'examples\(\s*"([^"]+)"', tests))
    names = [page.relative_to(ROOT).as_posix() for page in PAGES]
    sections = {f"{name}#{section}" for name in names if name not in run for section, _ in blocks_by_section(name)}
    # The contributing guide's example is the command that runs these tests.
    assert sections - run == {"CONTRIBUTING.md#"}


def test_docs_and_examples_suggest_one_model():
    files = [*PAGES, *(ROOT / "examples").rglob("*.yaml"), *(ROOT / "src").rglob("*.toml")]
    named = {name for path in files for name in re.findall(r"\bgpt-\d[\w.-]*\w", path.read_text(encoding="utf-8"))}
    assert named == {SUGGESTED_MODEL.removeprefix("openai:")}
