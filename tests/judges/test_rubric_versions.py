"""Built-in rubrics and their versions, and rubrics with named categories."""

import json
from pathlib import Path

import pytest
from support.files import results_of, write_suite
from support.model_server import verdict

import assay
from assay.judges import JudgeSpec, open_judge
from assay.judges.rubric import BUILT_IN, load_rubric
from assay.providers import ModelSpec
from assay.records.errors import InputError

OUTCOMES = {"criterion": "How it ended.", "anchors": {"solved": "Done.", "转人工": "Passed on.", "wrong": "Misled."}}


@pytest.mark.parametrize("name", sorted({path.name.partition(".")[0] for path in BUILT_IN.iterdir()}))
def test_a_built_in_rubric_asks_the_same_in_both_languages(name):
    def outline(rubric):
        labels = [example.label for example in rubric.examples]
        return rubric.version, rubric.needs, list(rubric.rules), list(rubric.anchors), rubric.pass_at, labels

    assert outline(load_rubric(name, Path(), "en", False)) == outline(load_rubric(name, Path(), "zh", False))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_new_version_keeps_the_criterion_and_levels_that_labels_belong_to(language):
    old, new = (load_rubric(f"groundedness@{version}", Path(), language, False) for version in (1, 2))
    assert (old.criterion, old.levels, old.needs) == (new.criterion, new.levels, new.needs)


def test_a_bare_name_means_the_newest_version_on_which_the_judge_qualified(tmp_path, server):
    def careful(call):
        return verdict("0", rule="G-01") if "bad" in call.section("answer") else verdict("3")

    def suite(rubric):
        judges = {"j": server.judge(rubric=rubric)}
        return write_suite(
            tmp_path,
            {"m": {"judge": "j"}},
            ["fine"],
            cases=[{"contexts": [{"id": "E1", "text": "Text."}]}],
            judges=judges,
        )

    def standing():
        done = assay.run(suite("groundedness"))
        version = json.loads((done.folder / "run_meta.json").read_text())["rubrics"]["j"]["version"]
        return version, done.report.judges["j"].standing

    gold = [
        {"id": n, "input": f"q{n}", "contexts": [{"id": "E1", "text": "Text."}], "answer": answer, "label": label}
        for n, (answer, label) in enumerate([("fine", "pass"), ("bad", "fail")] * 20)
    ]
    server.respond = careful
    assert standing() == ("2", "unverified")
    assay.calibrate(suite("groundedness@1"), "j", gold)
    assert standing() == ("1", "qualified")
    server.respond = lambda call: verdict("3")
    assert assay.calibrate(suite("groundedness@2"), "j", gold).outcome == "refused"
    assert standing() == ("1", "qualified")


def test_named_categories_pass_as_the_rubric_says(tmp_path, server):
    server.respond = lambda call: verdict(call.section("answer"))
    judges = {"j": server.judge(rubric=OUTCOMES | {"passing": ["solved", "转人工"]})}
    done = assay.run(write_suite(tmp_path, {"m": {"judge": "j"}}, ["Solved", "转人工", "wrong", "pass"], judges=judges))
    found = [(result.get("label"), result.get("score")) for result in results_of(done, "m")]
    assert found == [("solved", 1), ("转人工", 1), ("wrong", 0), (None, None)]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "under 'passing'"),
        ({"passing": ["solvd"]}, "some of the categories"),
        ({"passing": ["solved", "转人工", "wrong"]}, "not all"),
        ({"passing": ["solved"], "pass_at": 1}, "ordinal"),
        ({"passing": ["ok"], "anchors": {"ok": "a", "Not ok": "b"}}, "'Not ok' cannot name"),
        ({"passing": ["ok"], "anchors": {"ok": "a", "unknown": "b"}}, "'unknown' cannot name"),
        ({"passing": ["ok"], "anchors": {"ok": "a", "bad": " "}}, "needs words"),
    ],
)
def test_categories_that_cannot_work_are_refused(tmp_path, server, keys, problem):
    judges = {"j": server.judge(rubric=OUTCOMES | keys)}
    with pytest.raises(InputError, match=problem):
        assay.run(write_suite(tmp_path, {"m": {"judge": "j"}}, ["a"], judges=judges))


@pytest.mark.parametrize(
    ("name", "language", "digests"),
    [
        ("groundedness@1", "en", ("085e5ddd2b7c", "d620758cc63a")),
        ("groundedness@1", "zh", ("d68808a88659", "85f9f47711bd")),
        ("correctness", "en", ("88555ac44b7f", "a5341f4dd646")),
        ("correctness", "zh", ("5f7244f9c689", "2140746ac238")),
    ],
)
def test_a_released_rubric_has_the_identity_that_0_2_0_put_in_certificates(name, language, digests):
    spec = JudgeSpec(rubric=name, model=ModelSpec(provider="openai", name="x", base_url="http://127.0.0.1/v1"))
    identity = open_judge(spec, load_rubric(name, Path(), language, False), Path()).identity()
    assert (identity["rubric"][-12:], identity["prompt"][-12:]) == digests
