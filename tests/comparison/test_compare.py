import json

from support.files import write_rows, write_suite

from assay.runs.comparing import compare

METRICS = {"ok": {"check": "contains", "value": "ok", "min": 0.75, "basis": "observed"}}


def answers(path, texts):
    return write_rows(path, [{"id": f"q{n:04}", "answer": text} for n, text in enumerate(texts) if text])


def test_saved_predictions_in_one_table_paired_with_the_first(tmp_path, cli):
    write_suite(tmp_path, METRICS, ["-"] * 4)
    texts = {"v1": ["ok", "ok", "ok", "no"], "v2": ["ok", "no", "no", "ok"], "v3": ["ok", "ok", "no", None]}
    flags = [part for name, own in texts.items() for part in ("--candidate", answers(tmp_path / f"{name}.jsonl", own))]
    outcome = cli("compare", tmp_path, *flags)
    assert outcome.code == 1
    assert "Verdict PASS BLOCK REVIEW" in " ".join(outcome.out.split())
    table = (tmp_path / "assay-report" / "comparison.md").read_text(encoding="utf-8").replace("\\", "")
    # Clopper-Pearson for 3 of 4, and 2 of 4.
    assert "| ok | 75.0% [19.4%, 99.4%] | 50.0% [6.8%, 93.2%] | 66.7% " in table
    assert "| unknown | 0/4 | 0/4 | 1/4 |" in table
    summary = json.loads((tmp_path / "assay-report" / "comparison.json").read_bytes())
    change = summary["variants"]["v2"]["report"]["metrics"]["ok"]["change"]
    assert (summary["reference"], change["fixed"], change["regressed"]) == ("v1", ["q0003"], ["q0001", "q0002"])
    (tmp_path / "assay.yaml").write_text("broken: [")
    assert cli("compare", tmp_path, *flags).code == 2
    assert [*tmp_path.rglob("report.json"), *tmp_path.rglob("comparison.*")] == []


def test_a_baseline_is_the_reference_for_all(tmp_path):
    write_suite(tmp_path, METRICS, ["-"] * 2, baseline=["no", "no"])
    done = compare(
        tmp_path, candidates=[answers(tmp_path / f"{n}.jsonl", ["ok", text]) for n, text in enumerate(["ok", "no"])]
    )
    assert done.reference is None
    assert [run.report.metrics["ok"].change.value for run in done.runs.values()] == [1.0, 0.5]


def live_suite(tmp_path, server):
    write_suite(tmp_path, METRICS, ["-"] * 2)
    suite = json.loads((tmp_path / "assay.yaml").read_text()) | {"candidate": {"model": server.model()}}
    (tmp_path / "assay.yaml").write_text(json.dumps(suite))
    return tmp_path


def test_each_prompt_on_each_model(tmp_path, server):
    server.respond = lambda call: "ok" if (call.body["model"], call.prompt[:4]) == ("large:7b", "Calm") else "no"
    for name in ("Calm", "Loud"):
        (tmp_path / f"{name}.txt").write_text(name + " {{input}}")
    done = compare(live_suite(tmp_path, server), models=["small", "large:7b"], prompts=sorted(tmp_path.glob("*.txt")))
    assert {label: run.verdict for label, run in done.runs.items()} == {
        "Calm / small": "BLOCK",
        "Loud / small": "BLOCK",
        "Calm / large:7b": "PASS",
        "Loud / large:7b": "BLOCK",
    }
    assert len(server.calls) == 8


def test_a_missing_key_in_the_last_variant_stops_the_first(tmp_path, cli, server):
    outcome = cli("compare", live_suite(tmp_path, server), "--model", "small", "--model", "anthropic:claude-x")
    assert (outcome.code, server.calls) == (2, [])
    assert "ANTHROPIC_API_KEY" in outcome.err


def test_one_variant_is_no_comparison(tmp_path, cli):
    assert "Name 2 to 50 variants" in cli("compare", write_suite(tmp_path, METRICS, ["ok"])).err
