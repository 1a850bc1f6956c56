"""`assay explain`: failures grouped into modes, people's edits, and modes turned into metrics."""

import json
import random
import shutil
from pathlib import Path

import pytest
from support import planted
from support.files import write_suite

import assay
from assay import explain, promote_mode


def ran(folder, build=planted.shop, seed=0):
    causes = build(folder, seed)
    return assay.run(folder, out=folder / "out"), causes


def counts(found):
    return {mode.name: (mode.count, mode.baseline) for mode in found.modes}


def small(folder, **more):
    """Run seven failures: four answers that say sorry, and three that are too long."""
    metrics = {
        "polite": {"check": "not_contains", "value": "sorry", "min": 0.5},
        "short": {"check": "max_length", "value": 30},
    }
    write_suite(folder, metrics | more, ["sorry"] * 4 + ["long " * 9] * 3 + ["fine"] * 3, ["sorry"] + ["fine"] * 9)
    return assay.run(folder, out=folder / "out").folder


def test_modes_have_counts_examples_and_changes_and_the_run_still_verifies(tmp_path, cli):
    out = small(tmp_path)
    before = {path: path.read_bytes() for path in out.iterdir()}
    found = explain(out)
    assert [(mode.count, mode.baseline, mode.change, mode.regressed) for mode in found.modes] == [
        (4, 1, 3, 3),
        (3, 0, 3, 3),
    ]
    assert (found.modes[0].name, found.modes[0].examples[0].quote) == ("polite: found", "sorry")
    assert "<b>" in cli("explain", out, "--rename", "1=<b>Sorry</b>").out
    assert "&lt;b&gt;Sorry" in found.report.read_text() and "<b>Sorry" not in found.report.read_text()
    assert all(path.read_bytes() == content for path, content in before.items()) and assay.verify(out).ok


def test_edits_survive_a_rerun_and_a_bad_one_saves_nothing(tmp_path, cli):
    out = small(tmp_path)
    explain(out, rename={"1": "Sorry", "2": "Long"}, tag={"q0001": "Mine", "q0004": "other"})
    saved = (tmp_path / "modes.json").read_bytes()
    for wrong in (["--merge", "Sory=Long"], ["--tag", "q0009=Long"], ["--rename", "Long=7"], ["--judge", "nobody"]):
        assert cli("explain", out, "--rename", "Sorry=Lost", *wrong).code == 2
    assert (tmp_path / "modes.json").read_bytes() == saved
    small(tmp_path)
    assert not (out / "explained.html").exists()
    assert counts(explain(out)) == {"Sorry": (3, 1), "Long": (2, 0), "Mine": (1, 0), "": (1, 0)}
    assert counts(explain(out, merge={"Mine": "Long", "long": "sorry"})) == {"Sorry": (6, 1), "": (1, 0)}


def test_a_damaged_file_of_modes_is_named_and_kept(tmp_path, cli):
    out = small(tmp_path)
    (tmp_path / "modes.json").write_text('{"modes": [\n{"nmae": "x"}]}')
    outcome = cli("explain", out, "--rename", "1=A")
    assert outcome.code == 2 and "modes.json" in outcome.err and "nmae" in (tmp_path / "modes.json").read_text()


def test_nothing_of_a_leaked_answer_is_quoted_sent_or_copied(tmp_path, cli):
    (tmp_path / "spy.py").write_text(
        "import json, pathlib\n"
        "def model(prompt):\n"
        "    with (pathlib.Path(__file__).parent / 'sent.txt').open('a') as file:\n"
        "        file.write(prompt)\n"
        "    mode = {'name': 'Long', 'definition': 'It is long.', 'case': 1, 'quote': 'long long'}\n"
        "    return json.dumps({'modes': [mode], 'choice': [{'mode': 1, 'quote': 'long long'}]})\n"
    )
    metrics = {"private": {"check": "no_personal_data"}, "short": {"check": "max_length", "value": 20}}
    judges = {"j": {"rubric": "relevance", "model": {"python": "spy.py:model"}}}
    answers = ["Zanzibar says write to kim.lee@corp-mail.com"] * 6 + ["long " * 9] * 6 + ["fine"] * 9
    write_suite(tmp_path, metrics, answers, judges=judges)
    out = assay.run(tmp_path, out=tmp_path / "out").folder
    texts = [cli("explain", out, *more).out for more in ([], ["--judge", "j"], ["--json"], ["--promote", "2"])]
    assert "no metric was added" in texts[-1]
    files = ("out/summary.md", "out/explained.md", "out/explained.json", "sent.txt", "regressions.jsonl", "modes.json")
    everything = "".join([*texts, *((tmp_path / name).read_text() for name in files)]).lower()
    assert "long long" in everything and "zanzibar" not in everything and "kim.lee" not in everything


@pytest.mark.tier2
@pytest.mark.parametrize("build", [planted.shop, planted.rules, planted.bank])
def test_four_planted_causes_are_found_without_a_model(tmp_path, build):
    run, causes = ran(tmp_path, build, seed=2)
    found, right = planted.score(explain(run.folder).modes, causes)
    assert found == 4 and right >= 0.8


@pytest.mark.tier2
def test_a_renamed_mode_takes_in_the_new_failures_of_another_run(tmp_path):
    explain(ran(tmp_path)[0].folder, rename={"1": "Deadline"})
    run, causes = ran(tmp_path, seed=5)
    mode = next(mode for mode in explain(run.folder).modes if mode.name == "Deadline")
    assert [causes[case] for case in mode.cases] == ["deadline"] * 19


@pytest.mark.tier2
def test_a_model_is_checked_by_code_resumes_and_is_not_needed_for_edits(tmp_path):
    run, causes = ran(tmp_path)
    found = explain(run.folder, judge="j")
    assert [mode.name for mode in found.modes] == ["deadline", "refusal", "cut off", "language", ""]
    assert found.modes[-1].cases == [case for case in causes if case.endswith("0")]
    assert (sum(mode.held_back for mode in found.modes), found.calls.made) == (30, 61)
    (run.folder / "explained.json").unlink()
    again = explain(run.folder, judge="j")
    assert (again.modes, again.calls.made) == (found.modes, 0)
    edited = explain(run.folder, rename={"refusal": "Says no"}, merge={"cut off": "refusal"})
    assert counts(edited)["Says no"] == (found.modes[1].count + found.modes[2].count, 0)
    assert explain(run.folder, judge="j").calls.made == 0
    run, causes = ran(tmp_path, seed=3)
    mode = next(mode for mode in explain(run.folder, judge="j").modes if mode.name == "Says no")
    assert mode.cases == [case for case, cause in causes.items() if cause in ("refusal", "cut off") and case[-1] != "0"]


SUITE = """\
# Our suite.
dataset: cases.jsonl   # the cases
candidate: candidate.jsonl
metrics:
  polite:
    check: not_contains
    value: sorry  # never
    min: 0.2
    basis: observed

# The end.
"""


@pytest.mark.tier2
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_promoting_only_adds_lines_and_keeps_the_verdict(tmp_path, ending):
    small(tmp_path)
    path = tmp_path / "assay.yaml"
    path.write_bytes(SUITE.replace("\n", ending).encode())
    out = assay.run(tmp_path, out=tmp_path / "out").folder
    explain(out, rename={"1": 'Says: "sorry" #1'})
    (tmp_path / "bad.jsonl").write_text("{")
    with pytest.raises(assay.InputError):
        promote_mode(out, 1, to=tmp_path / "bad.jsonl")
    assert path.read_bytes() == SUITE.replace("\n", ending).encode()
    first, second = promote_mode(out, 1), promote_mode(out, 1)
    assert (first.metric, len(first.added), second.existed, second.added) == ("mode_says_sorry_1", 4, True, [])
    assert [line for line in path.read_bytes().decode().split(ending) if "mode_" not in line] == SUITE.split("\n")
    assert json.loads(first.regressions.read_text().splitlines()[0])["mode"] == 'Says: "sorry" #1'
    again = assay.run(tmp_path, out=out)
    metric = again.metrics[first.metric]
    assert (again.verdict, metric.cases, metric.value, metric.verdict) == ("PASS", 4, 0, None)


@pytest.mark.tier2
def test_a_promoted_judge_reads_every_case_and_decides_nothing(tmp_path):
    run, _ = ran(tmp_path)
    explain(run.folder, judge="j")
    done = promote_mode(run.folder, "refusal", judge="j")
    again = assay.run(tmp_path, out=tmp_path / "again")
    assert "It shows refusal." in assay.load_suite(tmp_path).judge(done.judge).rubric.criterion
    assert (again.metrics[done.metric].uncorrected, again.metrics[done.metric].verdict) == (
        pytest.approx(184 / 200),
        None,
    )
    assert [reason.code for reason in again.report.reasons] == [reason.code for reason in run.report.reasons]


@pytest.mark.tier2
def test_the_page_of_the_docs(examples):
    page = examples("docs/how-to/daily-loop.md#explaining-failures")
    run, causes = ran(Path())
    shutil.move(run.folder, "assay-report")
    outcomes = page.run({"CASE": next(iter(causes)), "NAME": "j"})
    assert "Invents a deadline" in outcomes[1].out and "mode_invents_a_deadline" in Path("assay.yaml").read_text()


@pytest.mark.tier2
def test_failures_that_gather_in_a_slice_are_a_mode(tmp_path):
    cases = [{"category": "abcdef"[number % 6]} for number in range(120)]
    answers = ["no" if number % 6 == 0 or number % 17 == 0 else "ok" for number in range(120)]
    write_suite(tmp_path, {"m": {"check": "contains", "value": "ok", "min": 0.5}}, answers, None, cases)
    found = explain(assay.run(tmp_path, out=tmp_path / "out").folder)
    assert counts(found) == {"m: missing, category=a": (20, None), "m: missing": (6, None)}


@pytest.mark.tier2
def test_a_failed_call_stops_the_command_and_the_next_try_pays_only_for_the_rest(tmp_path):
    run, _ = ran(tmp_path)
    prompts = []

    def flaky(prompt):
        prompts.append(prompt)
        if len(prompts) == 30:
            raise ConnectionError("The line is down.")
        return planted.stand_in(prompt)

    suite = assay.load_suite({"judges": {"j": {"rubric": "relevance", "model": flaky}}})
    with pytest.raises(assay.AssayError, match="resume"):
        explain(run.folder, judge="j", suite=suite)
    assert not (run.folder / "explained.json").exists()
    found = explain(run.folder, judge="j", suite=suite)
    assert (found.failures, len(found.modes)) == (60, 5) and found.calls.made < 45


@pytest.mark.tier2
def test_reasons_with_no_pattern_are_not_split(tmp_path):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=6)) for _ in range(200)]
    planted.shop(tmp_path)
    answers = [{"answer": "x", "why": " ".join(rng.sample(words, 15))} for _ in range(60)]
    write_suite(tmp_path, {"m": {"check": "python", "function": "planted.py:graded", "min": 0.5}}, answers)
    assert counts(explain(assay.run(tmp_path, out=tmp_path / "out").folder)) == {"m": (60, None)}
