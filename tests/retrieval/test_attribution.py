"""Each failure is pinned on the layer that caused it."""

import json

import pytest
from msgspec import structs
from support.files import write_suite

import assay
from assay.records.errors import InputError
from assay.records.results import Review, Ruling
from assay.runs.record import load_record

CASE = {"relevant": ["new"], "must_contain": ["30"], "contexts": [{"id": "new", "text": "Refunds take 30 days."}]}
METRICS = {"recall": {"check": "recall", "min": 0.8}, "facts": {"check": "must_contain", "min": 0.8}}
TOOLS = {"tool": {"check": "score", "column": "tool_ok", "layer": "tools"}}
RIGHT = {"answer": "30 days", "retrieved": ["new"]}
STALE = {"answer": "14 days", "retrieved": ["old"]}
CARELESS = {"answer": "14 days", "retrieved": ["new"]}


def run(folder, candidate, baseline=None, metrics=METRICS, case=CASE, **keys):
    return assay.run(write_suite(folder, metrics, candidate, baseline, [case] * len(candidate), **keys))


def causes(run):
    return {cause: found.metrics for cause, found in run.report.attribution.items()}


def test_a_wrong_answer_goes_to_the_first_layer_that_failed(tmp_path):
    answers = [one | {"tool_ok": ok} for one, ok in ((RIGHT, 1), (STALE, 1), (CARELESS, 0), (CARELESS, 1))]
    done = run(tmp_path, answers, [RIGHT | {"tool_ok": 1}] * 4, METRICS | TOOLS)
    assert json.loads((done.folder / "report.json").read_text())["attribution"] == {
        "retrieval": {"cases": ["q0001"], "regressed": ["q0001"], "metrics": {"recall": 1, "facts": 1}},
        "tools": {"cases": ["q0002"], "regressed": ["q0002"], "metrics": {"facts": 1, "tool": 1}},
        "generation": {"cases": ["q0003"], "regressed": ["q0003"], "metrics": {"facts": 1}},
    }


def test_what_only_the_generator_decides_is_never_blamed_on_retrieval(tmp_path):
    metrics = METRICS | {"format": {"check": "json"}}
    assert causes(run(tmp_path, [STALE], metrics=metrics))["generation"] == {"format": 1}


def test_a_passage_that_the_baseline_did_without_is_not_the_cause(tmp_path):
    done = run(tmp_path, [CARELESS], [RIGHT], case=CASE | {"relevant": ["new", "other"]})
    assert causes(done) == {"retrieval": {"recall": 1}, "generation": {"facts": 1}}
    assert done.report.attribution["retrieval"].regressed == []


def test_low_precision_and_missing_low_grades_do_not_excuse_the_generator(tmp_path):
    metrics = {"precision": {"check": "precision", "k": 5, "min": 0.5}, "facts": METRICS["facts"]}
    done = run(tmp_path, [CARELESS], metrics=metrics, case=CASE | {"relevant": {"new": 3, "aside": 1}})
    assert causes(done) == {"retrieval": {"precision": 1}, "generation": {"facts": 1}}


def test_without_relevance_labels_the_cause_is_not_guessed(tmp_path):
    options = {"metrics": {"facts": METRICS["facts"]}, "case": {"must_contain": ["30"]}, "mode": "end_to_end"}
    found = run(tmp_path, [STALE, CARELESS], [RIGHT, RIGHT], **options).report.attribution
    assert {cause: one.cases for cause, one in found.items()} == {"generation": ["q0001"], "undetermined": ["q0000"]}


def test_a_graded_score_fails_by_its_metrics_own_thresholds(tmp_path):
    lower = [{"retrieved": ["x", "new"]}], [{"retrieved": ["new"]}]
    assert causes(run(tmp_path / "a", *lower, {"mrr": {"check": "mrr", "min": 0.4}})) == {}
    assert causes(run(tmp_path / "b", *lower, {"mrr": {"check": "mrr", "max_drop": 0.1}})) == {"retrieval": {"mrr": 1}}


def test_an_unknown_is_no_failure_and_a_ruling_counts(tmp_path):
    done = run(tmp_path, [{"error": "timeout"}, CARELESS])
    assert done.report.attribution["generation"].cases == ["q0001"]
    record = load_record(done.folder)
    assert record.report() == done.report
    record.review = structs.replace(Review(), rulings=(Ruling("q0001", "facts", 1.0),))
    assert record.report().attribution == {}


def test_a_suite_without_layers_says_nothing_of_them(tmp_path):
    report = run(tmp_path, ["14 days"], metrics={"facts": METRICS["facts"]}).report
    assert (report.mode, report.attribution, report.grounding) == (None, {}, None)


def test_every_output_names_the_mode_and_the_layer(tmp_path, cli):
    write_suite(tmp_path, METRICS, [STALE] * 3, [RIGHT] * 3, [CASE] * 3, mode="end_to_end")
    outcome = cli("run", tmp_path, "--out", tmp_path / "out")
    summary, page = ((tmp_path / "out" / name).read_text() for name in ("summary.md", "report.html"))
    assert all("end to end" in text for text in (outcome.out, summary, page))
    assert all("3 of 3 regressed cases trace to retrieval." in text for text in (outcome.out, summary, page))
    assert "retrieval 3 3 recall 3, facts 3" in " ".join(outcome.out.split())
    assert "|---|--:|--:|---|\n| retrieval | 3 | 3 | recall 3, facts 3 |" in summary
    assert '<td>retrieval</td><td class="number"><a href="#cause=retrieval">3</a></td>' in page


def test_with_a_fixed_context_each_failure_is_the_generators(tmp_path):
    done = run(tmp_path, ["14 days", CARELESS], metrics={"facts": METRICS["facts"]}, mode="generator_only")
    assert (done.report.mode, causes(done)) == ("generator_only", {"generation": {"facts": 2}})


@pytest.mark.parametrize(
    ("mode", "baseline", "keys", "problem"),
    [
        ("generator_only", RIGHT, {"metrics": METRICS}, "nothing is retrieved"),
        ("generator_only", RIGHT, {"case": {"must_contain": ["30"]}}, "needs its fixed 'contexts'"),
        ("generator_only", STALE, {}, "saw other passages"),
        ("generator_only", {"answer": "", "retrieved": [{"id": "new", "text": "It was 14."}]}, {}, "other passages"),
        ("end_to_end", "30 days", {}, "needs 'retrieved'"),
    ],
)
def test_the_two_modes_cannot_be_mixed(tmp_path, mode, baseline, keys, problem):
    with pytest.raises(InputError, match=problem):
        run(tmp_path, [RIGHT], [baseline], mode=mode, **{"metrics": {"facts": METRICS["facts"]}} | keys)


def test_a_long_suite_keeps_to_one_screen_and_shows_what_failed(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    passing = {f"short{n}": {"check": "max_length", "value": 99, "hard": True} for n in range(40)}
    write_suite(tmp_path, passing | METRICS, [STALE] * 30, [RIGHT] * 30, [CASE] * 30)
    screen = cli("run").out
    assert len(screen.splitlines()) <= 30
    assert "not shown: 40" in screen
    assert [line.split()[0] for line in screen.splitlines() if line.rstrip().endswith("BLOCK")] == ["recall", "facts"]
