"""`assay tune`, with a model whose verdicts follow the rubric."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support import tunable
from support.files import write_rows
from support.model_server import Http
from support.tunable import answer, labelled

import assay
from assay.labels.calibration.tuning.edits import set_values

RUBRIC = "# Ours.\ncriterion: >-\n  The answer\n  helps.   \n\nversion: '1'  # keep\n"
slow = pytest.mark.tier2


@pytest.fixture
def team(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.prompts = []

    def respond(call):
        server.prompts.append("\n\n".join(message["content"] for message in call.body["messages"]))
        return tunable.model(server.prompts[-1])

    def set_up(rubric="r.yaml", rows=None, others="", kind="pointwise", **model):
        model = json.dumps(server.judge()["model"] | model)
        Path("assay.yaml").write_text(
            "dataset: cases.jsonl\ncandidate: {column: answer}\n"
            + ("metrics:\n  m: {judge: j, min: 0.5}\n" if kind == "pointwise" else "")
            + f"judges:\n  j:\n    kind: {kind}\n    rubric: {rubric}\n    model: {model}\n"
            + others.replace("MODEL", model)
        )
        Path("r.yaml").write_text(RUBRIC)
        write_rows(Path("cases.jsonl"), [{"input": f"new {n}", "answer": answer(n)} for n in range(60)])
        write_rows(Path("gold.jsonl"), rows or labelled())

    server.respond = respond
    return set_up


def tune(**options):
    return assay.tune(".", "j", "gold.jsonl", **options)


def orders_in(prompts):
    return set(re.findall(r"Where is order (\d+)", "".join(prompts)))


def test_fifty_labels_take_a_refused_judge_to_a_certificate(team, server, cli):
    team(price={"input": 1, "output": 4})
    command = ("tune", ".", "--judge", "j", "--gold", "gold.jsonl")
    offered = cli(*command)
    assert (offered.code, offered.out.split()[0]) == (0, "IMPROVED")
    assert "+  - \"An answer that says 'maybe' fails.\"" in offered.out
    assert "Fail this" not in offered.out
    assert len(server.prompts) <= int(re.search(r"at most (\d+) calls.*costs about", offered.err)[1]) <= 200
    assert Path("r.yaml").read_text() == RUBRIC

    proposals = [prompt for prompt in server.prompts if "<<<judge " in prompt]
    last_proposal = server.prompts.index(proposals[-1])
    tested = orders_in(server.prompts[-52:])
    assert len(tested) == 26
    assert tested.isdisjoint(orders_in(server.prompts[: max(last_proposal + 1, len(server.prompts) - 52)]))
    assert "REASON maybe" in proposals[0]

    calls = len(server.prompts)
    accepted = cli(*command, "--accept")
    assert (accepted.code, "QUALIFIED" in accepted.out, len(server.prompts)) == (0, True, calls)
    assert Path("r.yaml").read_text().startswith(RUBRIC)
    again = assay.calibrate(".", "j", "gold.jsonl")
    assert (again.outcome, again.certificate.labels, again.chosen) == ("qualified", 26, 24)
    assert "too few are untouched" in cli(*command).err


@slow
def test_reading_the_disagreements_first_does_not_spoil_tuning_but_a_later_edit_gets_no_credit(team):
    team()
    assert assay.calibrate(".", "j", "gold.jsonl").outcome == "refused"
    found = tune(accept=True)
    assert (found.fixed, found.broken) == (found.after.matched - found.before.matched, 0)
    assert found.gain.value == pytest.approx(found.fixed / 26)
    assert (found.calibration.outcome, assay.run(".").verdict) == ("qualified", "PASS")
    Path("r.yaml").write_text(Path("r.yaml").read_text() + "name: edited\n")
    assert assay.calibrate(".", "j", "gold.jsonl").outcome == "undecided"


@slow
def test_labels_that_no_guideline_explains_change_nothing(team):
    team(rows=[row | {"answer": answer(number)} for number, row in enumerate(labelled())])
    found = tune(accept=True)
    assert (found.outcome, found.diff, found.exit_code, found.gain) == ("no_gain", "", 1, None)
    assert (Path("r.yaml").read_text(), list(Path().glob("certificates/*"))) == (RUBRIC, [])


@slow
def test_a_gain_that_holds_only_where_it_was_learned_is_not_offered(team):
    rows = [row | {"split": "development"} for row in labelled(30)]
    team(rows=rows + [row | {"split": "holdout", "answer": answer(3)} for row in labelled(30, 100)])
    found = tune(accept=True)
    assert (found.outcome, found.learned_from, found.tested_on, found.calibration) == ("no_gain", 30, 30, None)


@slow
def test_a_second_change_is_tested_only_on_new_groups_whatever_their_ids(team, server):
    team()
    tune()
    Path("r.yaml").write_text("criterion: Another wording.\n")
    rows = labelled(50) + labelled(30, 100)
    write_rows(Path("gold.jsonl"), [row | {"id": str(number)} for number, row in enumerate(reversed(rows))])
    assert tune().tested_on == 30
    assert orders_in(server.prompts[-60:]) == set(map(str, range(100, 130)))


@slow
def test_a_conversation_stays_on_one_side_and_many_labels_take_few_calls(team, server):
    team(rows=[row | {"group_id": f"c{number // 4}"} for number, row in enumerate(labelled(600))])
    found = tune()
    assert len(server.prompts) <= found.estimate.calls == 452
    test, learning = (
        {int(order) // 4 for order in orders_in(part)} for part in (server.prompts[-200:], server.prompts[:-200])
    )
    assert test.isdisjoint(learning)


@slow
def test_an_outage_and_a_cost_cap_stop_it_and_it_resumes(team, server):
    team(retries=0, price={"input": 1000, "output": 1000}, max_tokens=500)
    with pytest.raises(assay.AssayError, match="cap"):
        tune(max_cost=1)
    respond = server.respond
    server.respond = lambda call: respond(call) if len(server.prompts) < 60 else Http(500, {})
    with pytest.raises(assay.AssayError, match="resumes"):
        tune()
    server.respond = respond
    assert tune().outcome == "improved"
    assert len(server.prompts) == len(set(server.prompts))


@slow
@pytest.mark.parametrize(
    ("rubric", "others", "written"),
    [
        ("{criterion: It helps.}", "", ["assay.yaml"]),
        ("relevance", "", ["j.yaml", "assay.yaml"]),
        ("r.yaml", "  k: {rubric: r.yaml, model: MODEL}\n", ["j.yaml", "assay.yaml"]),
    ],
)
def test_an_inline_built_in_or_shared_rubric_is_changed_for_this_judge_only(team, rubric, others, written):
    team(rubric, others=others)
    found = tune(accept=True)
    assert ([path.name for path in found.files], Path("r.yaml").read_text()) == (written, RUBRIC)
    assert assay.run(".").verdict == "PASS"


@slow
def test_a_pairwise_judge(team):
    rows = []
    for number, row in enumerate(labelled(60)):
        pair = [answer(number), answer(number, ("maybe", "guaranteed", "rude")[number % 3])]
        first, second = pair[:: 1 if number % 2 else -1]
        rows.append({"input": row["input"], "answer_a": first, "answer_b": second, "label": "BA"[number % 2]})
    team(rows=rows, kind="pairwise")
    found = tune(accept=True)
    assert (found.outcome, found.change.examples, found.calibration.outcome) == ("improved", (), "qualified")


def grade(prompt):
    level = re.search(r"quality (\d)", prompt)[1]
    return json.dumps({"candidates": []} if "<<<judge " in prompt else {"reason": "", "label": level})


def count_claims(prompt):
    if "<<<claims " not in prompt:
        return json.dumps({"claims": [re.search(r"quality \d", prompt)[0], "b", "c", "d"]})
    level = int(re.search(r"quality (\d)", prompt)[1])
    labels = ["supported"] * level + ["unsupported"] * (4 - level)
    return json.dumps(
        {
            "verdicts": [
                {"number": n, "evidence_id": "E1", "quote": "facts", "label": one} for n, one in enumerate(labels, 1)
            ]
        }
    )


@slow
def test_a_pass_mark_is_chosen_unless_it_defines_peoples_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {
            "input": f"q{n}",
            "contexts": ["The facts."],
            "answer": f"quality {n % 4}",
            "label": "pass" if n % 4 > 1 else "fail",
        }
        for n in range(120)
    ]
    rubric = {"criterion": "Good.", "anchors": dict.fromkeys("0123", "words"), "pass_at": 3}
    judges = {"levels": {"rubric": rubric, "model": grade}, "claims": {"kind": "claims", "model": count_claims}}
    as_levels = [row | {"label": str(min(int(row["answer"][-1]) + 1, 3))} for row in rows]
    assert assay.tune({"judges": judges}, "levels", as_levels).outcome == "no_gain"
    assert assay.tune({"judges": judges}, "levels", iter(rows)).rubric.pass_at == 2
    found = assay.tune({"judges": judges}, "claims", rows, accept=True)
    assert (found.change.pass_at, found.calibration.outcome, found.files) == (0.375, "qualified", [])


@slow
@pytest.mark.parametrize(
    ("text", "copy"),
    [
        ("we will send the new parcel to your home on Monday", "Fail if it says SEND the new parcel, to your home."),
        ("您好，我们会在下周一之前把新的包裹寄到您家里。", "如果回答说“在下周一之前把新的包裹寄到您家”，则不通过。"),
        ("No refund for you", "Answers like 'no refund for you' fail."),
    ],
)
def test_a_guideline_that_copies_a_case_is_never_tried(team, server, text, copy):
    team(rows=[row | {"answer": text} for row in labelled()])
    reply, respond = json.dumps({"candidates": [{"guidelines": [copy, 7]}, "junk"]}), server.respond
    server.respond = lambda call: reply if "<<<judge " in str(call.body) else respond(call)
    search = tune().search
    assert (search.candidates, search.copied, search.malformed) == (0, 2, 2)


def test_too_few_labels_cost_nothing(team, server):
    team(rows=labelled(12))
    with pytest.raises(assay.InputError, match="at least 15 groups"):
        tune()
    assert server.prompts == []


LAYOUTS = [
    "criterion: x",
    "criterion: |\r\n  x\r\n\r\n# end\r\n",
    '{\n "criterion": "x"\n}',
    "guidelines:\n- a  # why\ncriterion: x\n",
    "guidelines: [a, ]\ncriterion: x\n",
    "guidelines: []\ncriterion: x\n",
    "guidelines: a\ncriterion: x\n",
    "---\ncriterion: 中文\nanchors:\n  1: >\n    y\n    z\n",
]


@slow
@settings(max_examples=40)
@given(st.sampled_from(LAYOUTS), st.text(st.characters(categories=["L", "P", "S", "N"]) | st.just(" "), min_size=1))
def test_an_edit_adds_exactly_the_guideline_whatever_the_layout(tmp_path_factory, layout, guideline):
    path = tmp_path_factory.mktemp("edit") / "r.yaml"
    path.write_bytes(layout.encode())
    old, after = YAML(typ="safe").load(layout), set_values(path, (), {"guidelines": (guideline,)}).after
    assert YAML(typ="safe").load(after) == old | {"guidelines": [*old.get("guidelines", ""), guideline]}
    assert ("\r\n" in after, after.count("# why"), after.count("# end")) == (
        "\r\n" in layout,
        layout.count("# why"),
        layout.count("# end"),
    )
