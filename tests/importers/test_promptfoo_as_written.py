"""What people's promptfoo configs rely on: loose variables, tests for one provider, and code that only a run needs."""

import base64
import shutil
import subprocess
import sys

import pytest
from support.files import read_rows
from support.model_server import Http
from support.promptfoo import GRADER, asserting, echo_or_judge, write_config

import assay

MODEL = "openai:chat:shop-1"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


def answers(folder):
    return [row["answer"] for row in read_rows(folder / "predictions.jsonl")]


def test_a_plan_needs_no_program_package_or_key_and_cannot_be_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (tmp_path / "app.py").write_text("import a_missing_package")
    service = {"url": "http://127.0.0.1:1/", "headers": {"Authorization": "{{env.UNSET_KEY}}"}, "body": "{{prompt}}"}
    providers = ["echo", "exec: a-missing-program", "file://app.py", MODEL, {"id": "http", "config": service}]
    tests = [asserting("a", ("javascript", "true"), ("python", "file://app.py"), ("llm-rubric", "Says a"))]
    config = write_config(tmp_path, tests, providers=providers)
    variants = assay.load_variants(config, grader=GRADER, plan_only=True)
    assert [[one.calls for one in assay.plan(suite).spending] for suite in variants.values()] == [[1, 1]] * 5
    with pytest.raises(assay.InputError, match="a-missing-program"):
        assay.load_variants(config, grader=GRADER)
    [suite] = assay.load_variants(write_config(tmp_path, [asserting("a", ("equals", "a"))]), plan_only=True).values()
    with pytest.raises(assay.InputError, match="only for a plan"):
        assay.run(suite)


def test_the_plan_command_needs_no_program(tmp_path, cli):
    config = write_config(tmp_path, [asserting("a", ("equals", "a"))], providers=["exec: a-missing-program"])
    assert (cli("plan", config).code, cli("run", config).code) == (0, 2)


def test_a_plan_still_names_a_missing_file(tmp_path):
    config = write_config(tmp_path, [asserting("a", ("python", "file://check.py"))], providers=["file://app.js"])
    with pytest.raises(assay.InputError, match=r"(?s)check\.py.*app\.js"):
        assay.load_variants(config, plan_only=True)


def test_an_undefined_variable_in_a_prompt_is_empty_with_a_notice(tmp_path, cli):
    prompt = "{{text}}|{{history}}|{{user.name}}|{% for one in items %}x{% endfor %}|{{more | dump}}"
    outcome = cli("run", write_config(tmp_path, [asserting("a", ("equals", "a||||"))], prompts=[prompt]))
    assert outcome.code == 0
    assert "no variable 'history'" in outcome.err


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("Say {{Texts}}", "Did you mean 'text'"),
        ("{{message}}", "nothing of this"),
        ("a {{env.UNSET_KEY}}", "UNSET_KEY"),
    ],
)
def test_an_undefined_variable_that_is_surely_a_mistake_is_refused(tmp_path, prompt, said):
    with pytest.raises(assay.InputError, match=said):
        assay.load_variants(write_config(tmp_path, [asserting("a", ("not-contains", "b"))], prompts=[prompt]))


def test_a_service_may_take_its_variables_without_a_prompt(tmp_path, cli, server):
    server.respond = lambda call: Http(200, {"said": call.body["q"]}, {"Content-Type": "application/json"})
    (tmp_path / "promptfooconfig.yaml").write_text(
        f"providers:\n- id: {server.url}/ask\n"
        "  config: {body: {q: '{{prompt_id}}{{session}}'}, transformResponse: json.said}\n"
        "tests: [{vars: {prompt_id: a}, assert: [{type: equals, value: a}]}]"
    )
    assert cli("run", tmp_path).code == 0


def test_a_config_without_tests_is_answered_and_never_passes(tmp_path, cli):
    assert cli("run", write_config(tmp_path, None, prompts=["Hello"])).code == 3
    assert answers(tmp_path / "assay-report") == ["Hello"]
    assert cli("run", write_config(tmp_path, None, prompts=["Hello"], redteam={})).code == 2


@pytest.mark.parametrize("shared", [[], [asserting("c", ("equals", "c"))]])
def test_a_test_runs_only_on_its_own_providers(tmp_path, shared):
    providers = [{"id": "echo", "label": label} for label in ("small", "large:v2", "idle")]
    tests = [
        asserting("a", ("equals", "a"), providers=["sm*"]),
        asserting("b", ("contains", "x"), providers=["large"]),
        *shared,
    ]
    runs = assay.compare(write_config(tmp_path, tests, providers=providers)).runs
    found = [(sorted(answers(run.folder)), run.verdict) for run in runs.values()]
    rest = ["c"] * len(shared)
    assert found == [(["a", *rest], "PASS"), (["b", *rest], "BLOCK"), *[(rest, "PASS")] * len(shared)]


@pytest.mark.parametrize("key", ["providers", "prompts"])
def test_a_test_that_nothing_would_run_is_refused(tmp_path, key):
    tests = [asserting("a", ("equals", "a")), asserting("b", ("equals", "x"), **{key: ["other"]})]
    with pytest.raises(assay.InputError, match=r"tests\.1: .*nothing to run it"):
        assay.load_variants(write_config(tmp_path, tests))


def test_a_developer_message_is_the_system_prompt(tmp_path, cli, openai):
    prompt = '[{"role": "developer", "content": "Be brief"}, {"role": "user", "content": "{{text}}"}]'
    cli("run", write_config(tmp_path, [asserting("a", ("equals", "a"))], prompts=[prompt], providers=[MODEL]))
    assert openai.calls[0].body["messages"][0] == {"role": "system", "content": "Be brief"}


@pytest.mark.parametrize(
    ("reply", "code"), [([{"generated_text": "b"}], 0), ({"generated_text": "b"}, 0), ({"error": "loading"}, 3)]
)
def test_hugging_face_text_generation(tmp_path, cli, server, reply, code):
    server.respond = lambda call: Http(200, reply, {"Content-Type": "application/json"})
    config = {"apiEndpoint": f"{server.url}/generate", "apiKey": "hf-mock-key", "max_new_tokens": 5}
    providers = [{"id": "huggingface:text-generation:some/model", "config": config}]
    assert cli("run", write_config(tmp_path, [asserting("a", ("equals", "b"))], providers=providers)).code == code
    assert server.calls[0].body == {"inputs": "a", "parameters": {"return_full_text": False, "max_new_tokens": 5}}
    assert server.calls[0].headers["authorization"] == "Bearer hf-mock-key"


def test_an_image_variable_is_a_data_address(tmp_path, cli):
    content = b"\x89PNG\r\n\x1a\n"
    (tmp_path / "a.png").write_bytes(content)
    expected = "data:image/png;base64," + base64.b64encode(content).decode()
    assert cli("run", write_config(tmp_path, [asserting("file://a.png", ("equals", expected))])).code == 0


@pytest.mark.parametrize(("word", "more", "code"), [("yes", {}, 0), ("no", {}, 1), ("no", {"threshold": 1}, 1)])
def test_the_judge_reads_what_a_rubrics_transform_gives(tmp_path, cli, openai, word, more, code):
    openai.respond = echo_or_judge
    (tmp_path / "pick.py").write_text("def get_transform(output, context):\n    return output['said']")
    rubric = {"type": "llm-rubric", "value": f"Says {word}", "transform": "file://pick.py"}
    config = write_config(tmp_path, [asserting("a", rubric, providerOutput={"said": "yes", "other": "no"}, **more)])
    assert cli("run", config, "--grader", GRADER, "--allow-uncertified").code == code
    assert {call.section("answer").strip() for call in openai.calls} == {"yes"}


@pytest.mark.tier2
def test_a_provider_runs_in_the_python_that_it_names(tmp_path, cli):
    (tmp_path / "app.py").write_text(
        "import sys\ndef call_api(prompt, options, context):\n    print('noise')\n"
        "    return {'output': f\"{prompt} {context['vars']['text']} {'assay' in sys.modules}\"}"
    )
    providers = [{"id": "file://app.py", "config": {"pythonExecutable": sys.executable}}]
    config = write_config(tmp_path, [asserting("退款", ("equals", "退款 退款 False"))], providers=providers)
    assert cli("run", config).code == 0
    (tmp_path / "app.py").write_text("def call_api(prompt, options, context):\n    raise ValueError")
    assert cli("run", config).code == 3


@needs_node
@pytest.mark.tier2
def test_typescript_may_import_without_a_file_ending(tmp_path, cli):
    able = "process.exit(+!(process.features.typescript && require('module').registerHooks))"
    if subprocess.run(["node", "-e", able]).returncode:
        pytest.skip("This Node cannot run TypeScript")
    (tmp_path / "words").mkdir()
    (tmp_path / "words/index.ts").write_text('export { word } from "./word.js";')
    (tmp_path / "words/word.ts").write_text('export const word: string = "a";')
    (tmp_path / "check.ts").write_text('import { word } from "./words";\nexport default (out: string) => out === word;')
    assert cli("run", write_config(tmp_path, [asserting("a", ("javascript", "file://check.ts"))])).code == 0
