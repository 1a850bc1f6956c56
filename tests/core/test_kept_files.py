"""Commands that write one file refuse to replace a file of the user's."""

from support.files import write_suite

SAYS_YES = {"says": {"check": "contains", "value": "yes", "hard": True}}


def test_freezing_replaces_only_a_baseline(tmp_path, cli):
    write_suite(tmp_path, SAYS_YES, ["yes"], ["no"])
    cli("run", tmp_path)
    cases = (tmp_path / "cases.jsonl").read_bytes()
    freeze = ("freeze", tmp_path / "assay-report", "--replace")
    assert [cli(*freeze, tmp_path / name).code for name in ("cases.jsonl", "baseline.jsonl")] == [2, 0]
    assert (tmp_path / "cases.jsonl").read_bytes() == cases


def test_a_page_replaces_only_a_page(tmp_path, cli):
    (tmp_path / "labels.csv").write_text("a,b\n1,1\n0,0\n1,0\n")
    agreement = ("agreement", tmp_path / "labels.csv", "--rater", "a", "--rater", "b", "--html")
    assert [cli(*agreement, tmp_path / name).code for name in ("page.html", "page.html", "labels.csv")] == [0, 0, 2]


def test_a_comparison_leaves_a_file_of_its_name(tmp_path, cli):
    write_suite(tmp_path, SAYS_YES, ["yes"], ["no"])
    (tmp_path / "comparison.md").write_text("My notes")
    sides = ("--candidate", tmp_path / "candidate.jsonl", "--candidate", tmp_path / "baseline.jsonl")
    done = cli("compare", tmp_path, *sides, "--out", tmp_path)
    assert ("would overwrite" in done.err, (tmp_path / "comparison.md").read_text()) == (True, "My notes")
