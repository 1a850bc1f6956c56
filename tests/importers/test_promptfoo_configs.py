import csv
import json
import re
import shutil
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.files import ROOT, read_rows
from support.model_server import Http, verdict
from support.promptfoo import GRADER, asserting, write_config

import assay
from assay.suite.sources import load_variants

MODEL = "openai:chat:shop-1"


def report(folder):
    return json.loads((folder / "assay-report" / "report.json").read_text(encoding="utf-8"))


def test_the_example_needs_a_judge_from_outside_and_then_a_certificate(tmp_path, cli, openai, monkeypatch):
    folder = shutil.copytree(ROOT / "examples" / "promptfoo", tmp_path / "example")
    openai.respond = lambda call: verdict("pass") if call.section("answer") else '{"answer": "原路退回，1-3 个工作日"}'
    refused = cli("run", folder)
    assert (refused.code, openai.calls) == (2, [])
    assert "--grader" in refused.err
    assert cli("run", "-c", folder / "promptfooconfig.yaml", "--grader", GRADER).code == 3
    assert [reason["code"] for reason in report(folder)["reasons"]] == ["judge_not_qualified"]
    asked, judged = openai.calls[0], openai.calls[-1]
    assert [message["role"] for message in asked.body["messages"]] == ["user"]
    assert re.search(r"问题：\w+\Z", asked.prompt)
    assert (judged.body["model"], judged.section("input")) == ("judge-1", None)
    monkeypatch.setenv("ASSAY_GRADER", GRADER)
    assert cli("run", folder, "--allow-uncertified").code == 0
    assert len(openai.calls) == 4
    assert cli("verify", folder / "assay-report").code == 0


def test_everything_unsupported_is_named_at_once_with_its_line(tmp_path, cli, openai):
    (tmp_path / "more.csv").write_text("text,__expected\na,equals: a\nb,meteor(0.8): b\n")
    (tmp_path / "prompt.sh").write_text("")
    (tmp_path / "promptfooconfig.yaml").write_text(
        """\
nunjucksFilters: {}
extensions: [file://hooks.js]
prompts: ["{{text}}", file://prompt.sh]
providers:
  - {id: "openai:chat:shop-1", config: {mcp: {}}}
  - replicate:some-model
  - {id: http, config: {url: "http://127.0.0.1:1/a", body: {}, sessionParser: data.id}}
defaultTest:
  options: {storeOutputAs: last}
tests:
  - vars: {text: a}
    assert:
      - {type: ruby, value: "true"}
      - {type: contains, value: a, contextTransform: output}
      - {type: regex, value: "("}
      - {type: python, value: "1 +"}
  - file://more.csv
"""
    )
    outcome = cli("run", tmp_path)
    assert (outcome.code, openai.calls) == (2, [])
    places = re.findall(r"(\w+\.\w+:\d+): ", outcome.err)
    lines = (1, 2, 3, 5, 6, 7, 9, 13, 14, 15, 16)
    assert sorted(places) == sorted(["more.csv:3", *(f"promptfooconfig.yaml:{line}" for line in lines)])
    assert "'meteor' is not supported" in outcome.err


def test_a_rule_blocks_though_the_judge_is_uncertified(tmp_path, cli, openai):
    config = write_config(tmp_path, [asserting("card", ("contains", "days"), ("llm-rubric", "Says card"))])
    outcome = cli("run", config, "--grader", GRADER)
    assert outcome.code == 1
    assert 'contains "days"' in outcome.out


def test_a_weighted_test_is_unknown_only_when_the_unknown_part_decides(tmp_path, cli, openai):
    openai.respond = lambda call: "garbled"
    parts = (("contains", "yes"), ("llm-rubric", "Is kind"))
    tests = [asserting("yes", *parts, threshold=0.5), asserting("no", *parts, threshold=0.5)]
    cli("run", write_config(tmp_path, [*tests, asserting("never", *parts, threshold=0.6)]), "--grader", GRADER)
    results = {row["id"]: row["candidate"]["weighted"] for row in read_rows(tmp_path / "assay-report/results.jsonl")}
    assert {name: one.get("unknown", one.get("score")) for name, one in results.items()} == {
        "yes": 1,
        "no": "unreadable",
        "never": 0,
    }
    assert len(openai.calls) == 3


def test_a_person_settles_a_weighted_test_by_its_weights(tmp_path, cli, openai):
    openai.respond = lambda call: "garbled"
    parts = (("contains", "yes"), {"type": "llm-rubric", "value": "Is kind", "weight": 2}, ("llm-rubric", "Is short"))
    config, sheet = write_config(tmp_path, [asserting("yes", *parts, threshold=0.5)]), tmp_path / "me.csv"
    assert cli("run", config, "--grader", GRADER).code == 3
    cli("review", "export", tmp_path / "assay-report", sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    needed, *shown = row["reference"].splitlines()
    assert ("at least 2," in needed, shown) == (True, ['[1] contains "yes"', "[2] Is kind", "[1] Is short"])
    for label, code in (("pass", 0), ("fail", 1)):
        with sheet.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([row, (row | {"label": label}).values()])
        assert cli("review", "import", tmp_path / "assay-report", sheet, "--out", tmp_path / label).code == code


def test_a_broken_python_assertion_is_unknown_even_when_negated(tmp_path, cli):
    assert cli("run", write_config(tmp_path, [asserting("a", ("not-python", "1 / 0"))])).code == 3
    assert report(tmp_path)["metrics"]["rules"]["unknown_causes"] == {"check_error": 1}


def test_an_assertion_keeps_its_own_judge(tmp_path, cli, openai):
    own = {"type": "llm-rubric", "value": "Says a", "provider": "openai:chat:other-1"}
    default = {"options": {"provider": "openai:chat:replaced"}}
    config = write_config(tmp_path, [asserting("a", ("llm-rubric", "Has a"), own)], defaultTest=default)
    assert cli("run", config, "--grader", GRADER, "--allow-uncertified").code == 0
    assert {call.section("reference"): call.body["model"] for call in openai.calls} == {
        "Has a": "judge-1",
        "Says a": "other-1",
    }


def test_keys_written_in_a_config_are_sent_and_never_saved(tmp_path, cli, server):
    server.respond = lambda call: Http(200, {"text": "a"}) if "ask" in call.path else verdict("pass")
    model = {"id": MODEL, "config": {"apiKey": "sk-model-secret", "apiBaseUrl": server.url}}
    headers = {"Authorization": "Bearer http-secret"}
    service = {"id": f"{server.url}/ask", "config": {"headers": headers, "body": {"q": "{{prompt}}"}}}
    rubric = {"type": "llm-rubric", "value": "Is fine", "provider": model}
    config = write_config(tmp_path, [asserting("a", rubric)], providers=[model, service])
    assert cli("run", config, "--allow-uncertified").code == 0
    assert {call.headers["authorization"] for call in server.calls} == {"Bearer sk-model-secret", "Bearer http-secret"}
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path != config]
    assert len(written) > 10
    assert [path for path in written if b"-secret" in path.read_bytes()] == []


def test_an_edited_prompt_is_asked_again_and_paired_with_the_baseline(tmp_path, cli, openai):
    tests = [asserting(text, ("not-contains", "b!")) for text in "ab"]
    cli("run", write_config(tmp_path, tests, providers=[MODEL]), "--out", tmp_path / "old")
    config = write_config(tmp_path, tests[::-1], providers=[MODEL], prompts=["{{text}}!"])
    assert cli("run", config, "--baseline", tmp_path / "old").code == 1
    assert report(tmp_path)["metrics"]["rules"]["change"]["regressed"] == ["b"]
    assert cli("run", config).code == 1
    assert len(openai.calls) == 4


def test_repeats_are_one_group(tmp_path, cli, openai):
    config = write_config(tmp_path, [asserting("a", ("equals", "a"))], providers=[MODEL], evaluateOptions={"repeat": 3})
    assert cli("run", config).code == 0
    rules = report(tmp_path)["metrics"]["rules"]
    assert (rules["cases"], rules["groups"], len(openai.calls)) == (3, 1, 3)


def test_each_prompt_on_each_provider_is_run_and_the_worst_decides(tmp_path, cli, openai):
    prompts = [{"raw": "{{text}}", "label": "plain"}, {"raw": "{{text}}!", "label": "loud"}]
    config = write_config(tmp_path, [asserting("a", ("equals", "a"))], prompts=prompts, providers=["echo", MODEL])
    outcome = cli("run", config, "--json")
    verdicts = {label: one["report"]["verdict"] for label, one in json.loads(outcome.out)["variants"].items()}
    assert (outcome.code, verdicts) == (
        1,
        {"plain / echo": "PASS", "loud / echo": "BLOCK", f"plain / {MODEL}": "PASS", f"loud / {MODEL}": "BLOCK"},
    )
    assert cli("run", config, "--filter-prompts", "plain", "--filter-providers", "shop").code == 0
    assert "Did you mean 'plain'?" in cli("run", config, "--filter-prompts", "plian").err
    with pytest.raises(assay.InputError, match="several prompts or providers"):
        assay.run(config)


def test_a_suite_adds_thresholds_and_metrics_to_a_config(tmp_path, cli):
    write_config(tmp_path, [asserting(f"ok {n}" if n else "no", ("contains", "ok")) for n in range(50)])
    metrics = {"rules": {"min": 0.8}, "short": {"check": "max_length", "value": 4}}
    (tmp_path / "assay.yaml").write_text(json.dumps({"promptfoo": "promptfooconfig.yaml", "metrics": metrics}))
    assert cli("run", tmp_path).code == 0
    found = report(tmp_path)["metrics"]
    # Clopper-Pearson for 49 of 50.
    assert (found["rules"]["basis"], round(found["rules"]["low"], 3)) == ("interval", 0.894)
    assert found["short"]["value"] == 0.2
    (tmp_path / "assay.yaml").write_text("promptfoo: promptfooconfig.yaml\nmetrics:\n  rule: {min: 0.8}\n")
    assert "assay.yaml:3: metrics.rule: Unknown metric 'rule'. Did you mean 'rules'?" in cli("run", tmp_path).err
    assert not (tmp_path / "assay-report" / "report.json").exists()


def test_keys_without_effect_are_said_so(tmp_path, cli):
    config = write_config(
        tmp_path, [asserting("a", ("equals", "a")), asserting("b")], sharing=True, outputPath="o.json"
    )
    assert cli("run", config).code == 0
    assert sum(notice["code"] == "promptfoo" for notice in report(tmp_path)["notices"]) == 3


def test_a_sheet_of_one_column_keeps_its_punctuation(tmp_path, cli):
    (tmp_path / "tests.csv").write_text("text\na|b|c\nd;e\n")
    cli("run", write_config(tmp_path, "file://tests.csv", defaultTest={"assert": [{"type": "is-json"}]}))
    assert [row["answer"] for row in read_rows(tmp_path / "assay-report/predictions.jsonl")] == ["a|b|c", "d;e"]


def test_a_sheet_with_its_header_in_capitals_and_a_blank_variable(tmp_path, cli):
    (tmp_path / "tests.csv").write_text("TEXT,Tone,__EXPECTED\nyes,,yes\nno,,yes\n")
    assert cli("run", write_config(tmp_path, "file://tests.csv", prompts=["{{text}}{{tone}}"])).code == 1
    assert report(tmp_path)["metrics"]["rules"]["value"] == 0.5


def test_ollama_is_found_by_its_own_variable_and_costs_nothing(tmp_path, cli, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url.removesuffix("/v1"))
    server.respond = lambda call: "a"
    provider = {"ollama:chat:qwen3:8b": {"config": {"num_predict": 9, "seed": 4}}}
    config = write_config(tmp_path, [asserting("a", {"type": "cost", "threshold": 0})], providers=[provider])
    assert cli("run", config).code == 0
    [call] = server.calls
    assert call.path == "/v1/chat/completions"
    assert (call.body["model"], call.body["max_tokens"], call.body["seed"]) == ("qwen3:8b", 9, 4)


def test_a_python_provider_reports_errors_usage_and_cost(tmp_path, cli):
    (tmp_path / "app.py").write_text(
        "async def call_api(prompt, opts, ctx):\n"
        "    usage = {'prompt': 3, 'completion': 2}\n"
        "    return {'error': 'down'} if prompt == 'a' else {'output': 'b', 'cost': 2, 'tokenUsage': usage}\n"
    )
    tests = [asserting(text, {"type": "cost", "threshold": 1}) for text in "ab"]
    assert cli("run", write_config(tmp_path, tests, providers=["file://app.py"])).code == 1
    broken, dear = read_rows(tmp_path / "assay-report/predictions.jsonl")
    assert (broken["error"], dear["usage"]) == ("down", {"input_tokens": 3, "output_tokens": 2})


def test_a_batch_file_is_never_handed_text_that_its_shell_would_run(tmp_path, cli):
    (tmp_path / "bot.cmd").write_text("#!/bin/sh\necho a\n")
    (tmp_path / "bot.cmd").chmod(0o755)
    cli("run", write_config(tmp_path, [asserting("a & b", ("equals", "a"))], providers=["exec: ./bot.cmd"]))
    assert "a batch file" in read_rows(tmp_path / "assay-report/predictions.jsonl")[0]["error"]


def test_an_env_file_supplies_the_address(tmp_path, cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    monkeypatch.delenv("OPENAI_BASE_URL")
    server.respond = lambda call: "a"
    (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={server.url}\n")
    config = write_config(tmp_path, [asserting("a", ("equals", "a"))], providers=[MODEL])
    assert (cli("run", config, "--env-file", tmp_path / ".env", "-j", 1).code, len(server.calls)) == (0, 1)


def test_lists_that_multiply_beyond_the_limit_are_refused(tmp_path, cli):
    test = {"vars": {name: list("0123456789") for name in "abcdefghij"}, "assert": [{"type": "is-json"}]}
    assert "more than 100000 cases" in cli("run", write_config(tmp_path, [test])).err


_VOCABULARY = """type value assert vars options provider id config threshold weight metadata category $ref #/tests/0
contains equals regex is-json llm-rubric latency echo http url body headers text {{text}} {{ {% file:// file://* raw
label prefix providerOutput description tests
assert-set word-count levenshtein similar factuality path openai:m tools"""
_WORDS = st.sampled_from(_VOCABULARY.split())
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)
_PLACES = st.sampled_from(
    [
        *([key] for key in ("prompts", "providers", "tests", "defaultTest", "evaluateOptions", "scenarios")),
        *(["tests", 0, key] for key in ("vars", "assert", "options", "metadata", "threshold")),
        *(["tests", 0, "assert", 0, key] for key in ("type", "value", "provider")),
        ["tests", 0, "vars", "text"],
    ]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(_PLACES, _VALUES)
def test_any_value_anywhere_loads_or_is_refused_clearly(tmp_path, place, value):
    config = parent = {"tests": [asserting("a", ("contains", "a"))]}
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    with suppress(assay.InputError):
        assert all(suite.metrics for suite in load_variants(write_config(tmp_path, **config)).values())


def test_a_config_is_calibrated_on_a_table_with_its_own_rubrics(tmp_path, cli, openai):
    tests = [{"vars": {"text": "a"}, "assert": [{"type": "llm-rubric", "value": f"Says {word}"}]} for word in "ab"]
    config = write_config(tmp_path, tests)
    rows = [f"q{n},Says w{n},w{n if n % 2 else 'x'},{'pass' if n % 2 else 'fail'}" for n in range(60)]
    (tmp_path / "gold.csv").write_text("\n".join(["input,rubric,answer,label", *rows]))
    grader = ("--grader", "openai:judge-1")
    assert cli("calibrate", config, "--judge", "llm-rubric", "--gold", tmp_path / "gold.csv", *grader).code == 0
    assert cli("run", config, *grader).code == 1
    assert cli("run", config, "--grader", "openai:judge-2").code == 3
