"""The Python guide and the example notebook, run as written."""

import pytest
from support.examples import code_blocks
from support.files import ROOT


def test_the_python_guide(examples):
    names = {"__name__": "__main__"}
    for section in (
        examples("docs/how-to/python.md#"),
        examples("docs/how-to/python.md#cases-and-answers"),
        examples("docs/how-to/python.md#reading-a-run"),
        examples("docs/how-to/python.md#judges"),
        examples("docs/how-to/python.md#rubrics-with-rules"),
        examples("docs/how-to/python.md#what-is-written"),
    ):
        exec(section.text("python"), names)
    assert names["run"].verdict == "PASS"


def run_in_a_kernel(notebook, folder):
    from nbclient import NotebookClient

    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
    return [output["data"] for cell in notebook.cells for output in cell.get("outputs", ()) if "data" in output]


@pytest.mark.tier2
def test_the_notebook(tmp_path):
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "notebook" / "support-bot.ipynb", as_version=4)
    _, blocked, by_category, fixed = run_in_a_kernel(notebook, tmp_path)
    # Fifteen of the numbers below 60 hold a 1.
    assert blocked["text/plain"] == "<Run BLOCK: cites 87.5%, short 100.0%>"
    assert "No citation." in blocked["text/html"]
    assert "0.75" in by_category["text/plain"]
    assert fixed["text/plain"].startswith("<Run PASS")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.tier2
def test_a_notebooks_judge_keeps_its_certificate_until_it_is_edited(tmp_path):
    from nbformat import v4

    blocks = [block for _, block in code_blocks("docs/how-to/python.md")]
    judged = next(block for block in blocks if "assay.calibrate" in block)
    run_in_a_kernel(v4.new_notebook(cells=[v4.new_code_cell(block) for block in (blocks[0], judged)]), tmp_path)
    again = judged.replace("assay.calibrate", "print") + "run.verdict, run.meta.calls.cached"
    edited = again.replace("I looked for", "I saw").replace("assert ", "")
    cells = [v4.new_code_cell(block) for block in (blocks[0], again, edited)]
    same, changed = run_in_a_kernel(v4.new_notebook(cells=cells), tmp_path)
    assert same["text/plain"] == "('PASS', 100)"
    assert changed["text/plain"] == "('REVIEW', 0)"
