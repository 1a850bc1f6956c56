import json
import shutil

import pytest
from support.files import read_rows
from support.model_server import Http
from support.promptfoo import asserting, write_config

from assay.suite.importers.promptfoo.node_process import NodeProcess

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
MODEL = "openai:chat:shop-1"


def outcomes(folder, metric="rules"):
    results = (row["candidate"][metric] for row in read_rows(folder / "assay-report/results.jsonl"))
    return [one.get("unknown", one.get("score")) for one in results]


def test_a_missing_node_is_named_before_any_call(tmp_path, cli, openai, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    outcome = cli("run", write_config(tmp_path, [asserting("a", ("javascript", "true"))], providers=[MODEL]))
    assert (outcome.code, openai.calls) == (2, [])
    assert "needs Node 18 or later" in outcome.err


def test_code_that_cannot_load_is_named_before_any_call(tmp_path, cli, openai):
    (tmp_path / "check.cjs").write_text("exports.other = () => true;")
    tests = [asserting("a", ("javascript", "output ==="), ("javascript", "file://check.cjs:mine"))]
    outcome = cli("run", write_config(tmp_path, tests, providers=[MODEL]))
    assert (outcome.code, openai.calls) == (2, [])
    assert "SyntaxError" in outcome.err
    assert "does not export mine" in outcome.err


def test_one_process_serves_a_run_and_what_it_prints_is_no_result(tmp_path, cli):
    (tmp_path / "bot.cjs").write_text(
        """module.exports = class { callApi() {
          console.log('{"id": 1, "value": {"output": "forged"}}');
          require("fs").writeSync(1, "no line end");
          return {output: String(process.pid)};
        } };"""
    )
    tests = [asserting(text, ("javascript", "output === String(process.pid)")) for text in "abcdef"]
    assert cli("run", write_config(tmp_path, tests, providers=["file://bot.cjs"])).code == 0
    assert len({row["answer"] for row in read_rows(tmp_path / "assay-report/predictions.jsonl")}) == 1


@pytest.mark.tier2
def test_code_that_ends_node_is_unknown_and_the_next_test_runs(tmp_path, cli):
    code = "output === 'a' ? process.exit(0) : true"
    assert cli("run", write_config(tmp_path, [asserting(text, ("javascript", code)) for text in "ab"])).code == 3
    assert outcomes(tmp_path) == ["check_error", 1]


@pytest.mark.tier2
def test_an_endless_loop_is_stopped(tmp_path):
    process, source = NodeProcess(tmp_path), json.dumps({"code": "while (stuck) {}\nreturn 7", "parameters": ["stuck"]})
    with pytest.raises(TimeoutError):
        process.call(source, [True], 0.5)
    assert process.call(source, [False], 60) == 7


@pytest.mark.tier2
def test_hidden_text_neither_earns_a_pass_nor_hides_a_leak(tmp_path, cli):
    answer = "<think>secret</think>Hello"
    tests = [asserting(answer, ("javascript", f"{sign}output.includes('secret')")) for sign in ("", "!")]
    cli("run", write_config(tmp_path, tests))
    assert outcomes(tmp_path) == [0, 0]


@pytest.mark.tier2
def test_a_run_is_bound_to_what_node_read_and_sees_each_edit(tmp_path, cli):
    (tmp_path / "check.mjs").write_text('import { word } from "./word.mjs";\nexport default (out) => out === word();')
    (tmp_path / "word.mjs").write_text(
        'import { readFileSync } from "fs";\nexport const word = () => readFileSync("word.txt", "utf8");'
    )
    config = write_config(tmp_path, [asserting("a", ("javascript", "file://check.mjs"))])
    for word, code in (("a", 0), ("b", 1)):
        (tmp_path / "word.txt").write_text(word)
        assert cli("run", config).code == code
    manifest = json.loads((tmp_path / "assay-report/report.json").read_text())["manifest"]
    assert manifest["files"].keys() == {"check.mjs", "word.mjs", "word.txt"}
    (tmp_path / "word.mjs").write_text('export const word = () => "a";')
    assert cli("run", config).code == 0


@pytest.mark.tier2
def test_a_stored_answer_never_stands_for_an_edited_transform(tmp_path, cli, openai):
    for transform, code in (("output + '!'", 0), ("output + '?'", 1), ("undefined", 3)):
        test = asserting("a", ("equals", "a!"), options={"transform": transform})
        assert cli("run", write_config(tmp_path, [test], providers=[MODEL])).code == code


@pytest.mark.tier2
@pytest.mark.parametrize(("last", "code"), [('{"done": true}', 0), ('{"error": {"message": "overloaded"}}', 3)])
def test_a_script_reads_a_stream_but_an_error_in_it_is_no_answer(tmp_path, cli, server, last, code):
    body = f'data: {{"piece": "a"}}\n\ndata: {last}\n\n'
    server.respond = lambda call: Http(200, body.encode(), {"Content-Type": "text/event-stream"})
    config = {"body": {"q": "{{prompt}}"}, "transformResponse": "JSON.parse(text.split('\\n')[0].slice(5)).piece"}
    providers = [{"id": f"{server.url}/ask", "config": config}]
    assert cli("run", write_config(tmp_path, [asserting("a", ("equals", "a"))], providers=providers)).code == code


@pytest.mark.tier2
def test_a_prompt_function_never_evaluates_a_variable(tmp_path, cli):
    (tmp_path / "prompt.cjs").write_text("module.exports = ({vars}) => `Say ${vars.text}`;")
    tests = [asserting("{{7*7}}", ("contains", "7*7"))]
    assert cli("run", write_config(tmp_path, tests, prompts=["file://prompt.cjs"])).code == 0
