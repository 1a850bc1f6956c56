"""Python functions and commands as targets, and saved predictions from either."""

import json
import sys

import pytest
from support.files import read_rows, write_rows, write_suite
from support.live import ANSWERED, live_suite, predictions

import assay

COUNTING = """
    from pathlib import Path
    import wording

    def answer(question):
        with (Path(__file__).parent / "calls").open("a") as file:
            file.write("x")
        return wording.GREETING + (Path(__file__).parent / "prompt.txt").read_text()

    if __name__ == "__main__":
        print(answer(input()))
"""
PYTHON, COMMAND = {"python": "app.py:answer"}, {"command": [sys.executable, "-B", "-S", "app.py"]}


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_gets_what_its_parameters_name(tmp_path, kind):
    source = f"""
        {kind} answer(question, tenant, repeat, tone="plain"):
            return dict(answer=f"{{question}} {{tenant}} {{repeat}} {{tone}}", retrieved=["p1"], state=dict(open=1))
    """
    rows = predictions(
        live_suite(tmp_path, PYTHON, [{"input": "退款", "tenant": "a"}], None, {"app.py": source}, repeats=2)
    )
    assert [row["answer"] for row in rows] == ["退款 a 1 plain", "退款 a 2 plain"]
    assert (rows[0]["retrieved"], rows[0]["extra"]) == ([{"id": "p1"}], {"state": {"open": 1}})


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return None", "no answer"),
        ("return object()", "not text"),
        ("import time; time.sleep(30)", "no reply within"),
    ],
)
def test_a_function_that_breaks_spoils_only_its_case(tmp_path, body, error):
    source = f"def answer(case):\n    if case.id == 'q0001':\n        return 'fine'\n    {body}"
    broken, fine = predictions(live_suite(tmp_path, PYTHON | {"timeout": 0.5}, [{}, {}], files={"app.py": source}))
    assert error in broken["error"] and fine["answer"] == "fine"


@pytest.mark.parametrize("target", [PYTHON, COMMAND])
@pytest.mark.parametrize(("watch", "calls"), [([], 4), (["*.txt"], 3)])
def test_changed_code_or_data_never_gets_a_stale_prediction(tmp_path, target, watch, calls):
    answers = []
    for greeting, prompt in ["a1", "a1", "b1", "b2"]:
        files = {"app.py": COUNTING, "wording.py": f"GREETING = '{greeting}'", "prompt.txt": prompt}
        answers.append(predictions(live_suite(tmp_path, target | {"watch": watch}, files=files))[0]["answer"])
    assert answers == ["a1", "a1", "b1", "b2"]
    assert len((tmp_path / "calls").read_text()) == calls


@pytest.mark.parametrize("indent", ["", "    "])
def test_two_versions_keep_their_own_helper_modules(tmp_path, indent):
    lines = ["def answer(question):", f"{indent}import rules"][:: 1 if indent else -1]
    app = "\n".join([*lines, "    return rules.NAME"])
    files = {"v1/app.py": app, "v2/app.py": app, "v1/rules.py": "NAME = 'old'", "v2/rules.py": "NAME = 'new'"}
    folder = live_suite(tmp_path, {"python": "v2/app.py:answer"}, files=files, baseline={"python": "v1/app.py:answer"})
    assert predictions(folder)[0]["answer"] == "new"
    assert read_rows(folder / "assay-report" / "baseline.jsonl")[0]["answer"] == "old"


def test_what_a_function_prints_stays_out_of_the_json_report(tmp_path, cli):
    app = "print('loading')\ndef answer(question): return print('thinking') or 'ok'"
    done = cli("run", live_suite(tmp_path, PYTHON, files={"app.py": app}), "--json")
    assert json.loads(done.out)["verdict"] == "PASS" and "thinking" in done.err


def test_a_command_gets_case_text_as_one_argument_and_json_on_stdin(tmp_path):
    source = "import json, sys; print(json.dumps({'out': [sys.argv[1:], json.load(sys.stdin)]}))"
    target = {
        "command": f"{sys.executable} -S app.py {{{{ input }}}}",
        "stdin": {"q": "{{input}}"},
        "response": {"answer": "out"},
    }
    text = "退款; touch x $(touch y) 'a b'"
    [row] = predictions(live_suite(tmp_path, target, [{"input": text}], files={"app.py": source}))
    assert json.loads(row["answer"]) == [[text], {"q": text}]


@pytest.mark.parametrize(
    ("script", "error"),
    [("echo half; echo boom >&2; exit 3", "exit code 3: boom"), ("sleep 60 & wait", "no reply"), ("yes", "over 16 MB")],
)
def test_a_command_that_fails_hangs_or_floods_gives_an_error(tmp_path, script, error):
    target = {"command": ["sh", "-c", script], "timeout": 0.3 if "sleep" in script else 60}
    [row] = predictions(live_suite(tmp_path, target))
    assert error in row["error"] and "answer" not in row


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"command": ["sh", "-c", "echo {{input}}"]}, "would run as code"),
        ({"command": ["env", "ask.BAT", "--", "{{input}}"]}, "After 'ask.BAT'"),
        ({"command": ["env", "cmd.exe", "/c", "echo", "{{input}}"]}, "After 'cmd.exe'"),
        ({"command": ["env", "powershell", "ask", "{{input}}"]}, "After 'powershell'"),
        ({"command": "no-such-program-here"}, "no program"),
        ({"command": "cat", "watch": ["src/**"]}, "matches no file"),
        ({"command": "cat", "prompt": "{{input}}"}, "does not go with"),
        ({"command": "cat", "python": "app.py:answer"}, "exactly one"),
        (PYTHON, "takes 'tenant'"),
    ],
)
def test_a_mistake_in_a_target_names_its_line(tmp_path, cli, target, message):
    done = cli("run", live_suite(tmp_path, target, files={"app.py": "def answer(question, tenant): ..."}))
    assert done.code == 2 and message in done.err and "assay.yaml:" in done.err


def test_a_run_is_judged_again_without_asking_the_target(tmp_path):
    files = {"app.py": COUNTING, "wording.py": "GREETING = 'a'", "prompt.txt": "1"}
    folder = live_suite(tmp_path, PYTHON, files=files, repeats=2)
    first = assay.run(folder)
    again = assay.run(folder, candidate=first.folder, out=tmp_path / "again")
    assert (tmp_path / "calls").read_text() == "xx"
    assert again.report.manifest.candidate == first.report.manifest.candidate


def test_a_frozen_baseline_is_paired_with_each_repeat_but_not_with_a_changed_question(tmp_path, cli):
    echo = {"command": "cat"}
    run = assay.run(live_suite(tmp_path, echo, [{}, {}]))
    assert cli("freeze", run.folder, tmp_path / "approved.jsonl").code == 0
    folder = live_suite(tmp_path, echo, [{}, {"input": "new"}], baseline="approved.jsonl", repeats=2)
    rows = predictions(folder, "baseline.jsonl")
    assert [row.get("answer") for row in rows] == ["question 0", "question 0", None, None]
    assert "has changed" in rows[2]["error"]


def test_only_a_passed_and_intact_run_is_frozen_unasked(tmp_path, cli):
    run, frozen = assay.run(write_suite(tmp_path, ANSWERED, [""])), tmp_path / "approved.jsonl"
    assert cli("freeze", run.folder, frozen).code == 2 and not frozen.exists()
    assert cli("freeze", run.folder, frozen, "--despite-verdict").code == 0
    assert "--replace" in cli("freeze", run.folder, frozen, "--despite-verdict").err
    write_rows(run.folder / "predictions.jsonl", [{"id": "q0000", "answer": "edited"}])
    assert "changed" in cli("freeze", run.folder, frozen, "--despite-verdict", "--replace").err
    assert read_rows(frozen) == [{"id": "q0000", "answer": ""}]


def test_saved_rows_with_one_id_are_its_repeats(tmp_path, cli):
    folder = write_suite(tmp_path, ANSWERED, ["a"], repeats=2)
    assert "one answer for each id" in cli("run", folder).err
    write_rows(folder / "candidate.jsonl", [{"id": "q0000", "answer": answer} for answer in "ab"])
    assert [(row["id"], row["answer"]) for row in predictions(folder)] == [("q0000", "a"), ("q0000#2", "b")]
    write_rows(folder / "candidate.jsonl", [{"id": "q0000", "answer": answer} for answer in "abc"])
    assert "candidate.jsonl:3" in cli("run", folder).err


def test_a_tier_keeps_a_conversation_whole(tmp_path):
    cases = [{"conversation_id": "c", "turn": 1}, {"conversation_id": "c", "turn": 2, "smoke": True}, {}]
    files = {"app.py": "def answer(question, history): return str(len(history))"}
    folder = live_suite(tmp_path, PYTHON, cases, files=files, profiles={"smoke": {"where": {"smoke": True}}})
    assert [row["answer"] for row in predictions(folder, profile="smoke")] == ["0", "2"]
