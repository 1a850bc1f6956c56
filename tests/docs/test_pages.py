"""The docs agree with the code and with each other."""

import re

import pytest
from ruamel.yaml import YAML
from support.files import ROOT

import assay
from assay.files.document import Document
from docs.generate import pages

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").glob("*/README.md")])


def yaml_blocks(name):
    return [
        YAML(typ="safe").load(block)
        for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / name).read_text(encoding="utf-8"), re.S)
    ]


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


def test_the_example_suite_loads(tmp_path):
    assert len(assay.load_suite(Document(yaml_blocks("suites.md")[0], tmp_path / "assay.yaml")).metrics) == 5


@pytest.mark.parametrize(("number", "labels"), [(0, ("0", "1", "2")), (1, ("pass", "fail"))])
def test_the_example_rubrics_load(tmp_path, number, labels):
    judge = {"rubric": yaml_blocks("judges.md")[number], "model": {"provider": "ollama", "name": "any"}}
    assert (
        assay.load_suite(Document({"judges": {"j": judge}}, tmp_path / "assay.yaml")).judge("j").rubric.point_labels
        == labels
    )
