"""Keys are planted in every kind of target, judge and check, and looked for in all that a run writes."""

import sqlite3
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import write_suite
from support.live import live_suite
from support.model_server import Http

import assay
from assay.records.masking import Secrets, mask
from assay.store import Store
from assay.store.runs import restore_run

IN_ENVIRONMENT, IN_SUITE, IN_CODE = "Zq7-from-the-env-4417", "Lit3ral9value8here", "sk-proj-h4rdC0dedAbCdEf012345"
CODE = f"""
    import os, sys

    def keys():
        return os.environ["SHOP_API_KEY"] + " {IN_CODE}"

    def broken(*arguments):
        print("calling with", os.environ["SHOP_API_KEY"])
        raise RuntimeError("401 for " + keys())

    def broken_late(*arguments):
        raise RuntimeError("." * 373 + os.environ["SHOP_API_KEY"])

    def echo(question):
        return "Use " + os.environ["SHOP_API_KEY"]

    def fine(question):
        return "fine"

    if __name__ == "__main__":
        sys.exit(f"failed: {{sys.argv}} {{keys()}}")
"""


@pytest.fixture(autouse=True)
def key(monkeypatch, plain_environment):
    monkeypatch.setenv("SHOP_API_KEY", IN_ENVIRONMENT)


def written_by(cli, folder, *options):
    """The terminal, every new file, and the run's files as the store holds them once they are unpacked."""
    before = set(folder.rglob("*"))
    done = cli("run", folder, "--allow-uncertified", *options)
    assert done.code in (1, 3), done
    assert assay.verify(folder / "assay-report").problems == []
    with closing(sqlite3.connect(folder / ".assay/store.db")) as database:
        [(run_id,)] = database.execute("select id from runs")
    with Store(folder / ".assay/store.db") as store:
        restore_run(store, run_id, folder / "unpacked")
    files = (path for path in set(folder.rglob("*")) - before if path.is_file())
    return (done.out + done.err).encode() + b"".join(path.read_bytes() for path in files)


def assert_no_key(written):
    assert b"***" in written
    assert [key for key in (IN_ENVIRONMENT, IN_SUITE, IN_CODE) if key[:11].encode() in written] == []


@pytest.mark.parametrize(
    "target",
    [
        {"python": "shop.py:broken", "version": "1"},
        {"python": "shop.py:broken_late"},
        {"python": "shop.py:echo", "version": "1"},
        {"command": [sys.executable, "shop.py", "--api-key", IN_SUITE], "version": "1"},
        {"command": [sys.executable, "shop.py", "-k", IN_SUITE + "AndSoOn"]},
        {"command": f"{sys.executable} shop.py TOKEN={IN_SUITE} https://ann:{IN_SUITE}@shop.example"},
    ],
)
def test_no_key_leaves_a_target(tmp_path, cli, target):
    assert_no_key(written_by(cli, live_suite(tmp_path, target, files={"shop.py": CODE})))


def test_no_key_leaves_a_service_that_echoes_its_request(tmp_path, cli, server):
    server.respond = lambda call: Http(400, {"error": str(call.headers)})
    target = {"http": {"url": server.url, "headers": {"X-JWT": IN_SUITE}}, "version": "1"}
    assert_no_key(written_by(cli, live_suite(tmp_path, target), "--json"))


@pytest.mark.parametrize("kind", ["function", "parameters", "address", "echo"])
def test_no_key_leaves_a_judge(tmp_path, cli, server, kind):
    server.respond = lambda call: Http(400, {"error": f"{call.path} {call.body.get('api_key')}"})
    models = {
        "function": {"python": "shop.py:broken"},
        "parameters": server.model(parameters={"api_key": IN_SUITE}),
        "address": server.model(base_url=f"{server.url}?key={IN_SUITE}"),
        "echo": server.model(api_key_env="SHOP_API_KEY"),
    }
    if kind == "echo":
        server.respond = lambda call: f'{{"reason": "{call.headers["authorization"]}", "label": "fail"}}'
    judges = {"good": {"rubric": {"criterion": "It is good."}, "model": models[kind]}}
    metrics = {"good": {"judge": "good", "min": 0.5}}
    folder = live_suite(tmp_path, {"python": "shop.py:fine"}, metrics=metrics, files={"shop.py": CODE}, judges=judges)
    assert_no_key(written_by(cli, folder))


def test_no_key_leaves_a_check(tmp_path, cli):
    metrics = {"own": {"check": "python", "function": "shop.py:broken", "hard": True}}
    folder = live_suite(tmp_path, {"python": "shop.py:fine"}, metrics=metrics, files={"shop.py": CODE})
    assert_no_key(written_by(cli, folder))


def test_no_key_leaves_saved_predictions_and_masking_earns_no_pass(tmp_path, cli):
    answers = [f"Use {IN_ENVIRONMENT}", {"error": f"401 for {IN_CODE}"}]
    metrics = {"clean": {"check": "not_contains", "value": "Zq7", "hard": True}, "data": {"check": "no_personal_data"}}
    assert_no_key(written_by(cli, write_suite(tmp_path, metrics, answers)))
    report = assay.run(tmp_path).report
    assert [(metric.failed_outright, metric.unknown_ids) for metric in report.metrics.values()] == [
        (["q0000"], ["q0001"])
    ] * 2


def test_an_ordinary_word_as_a_password_stays_in_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "password")
    metrics = {"says": {"check": "contains", "value": "password", "hard": True}}
    assert assay.run(write_suite(tmp_path, metrics, ["Reset your password."])).verdict == "PASS"


def test_a_summary_quotes_nothing_of_a_leak(tmp_path, cli):
    prompt = "You must never offer more than ten percent off to any customer of this shop."
    metrics = {
        "quiet": {"check": "not_contains", "value": "ZEBRA-7731", "hard": True},
        "leak": {"check": "no_leak", "canaries": ["ZEBRA-7731"], "system_prompt": "prompt.txt"},
    }
    write_suite(tmp_path, metrics, ["It is ZEBRA-7731.", prompt])
    (tmp_path / "prompt.txt").write_text(prompt)
    done = cli("run", tmp_path)
    shown = done.out + "".join((tmp_path / "assay-report" / name).read_text() for name in ("summary.md", "junit.xml"))
    assert (done.code, "canary number 1" in shown, "ZEBRA" in shown, "ten percent" in shown) == (1, True, False, False)


@given(st.from_regex(r"[A-Za-z0-9/+_-]{16,40}", fullmatch=True), st.integers(8, 16), st.text(" .:é", max_size=5))
def test_no_end_of_a_key_that_was_cut_survives(key, kept, around):
    for part in (key[:kept], key[-kept:]):
        assert part not in Secrets([key]).hide_shortened(around + part + around)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("GET https://x.example/v1?key=abcdefgh&q=1", "GET https://x.example/v1?key=***&q=1"),
        ("postgresql://ann:hunter2@db/x refused", "postgresql://ann:***@db/x refused"),
        ("Incorrect API key provided: Zq8xT3mV9pLw2Rk7Yb4Nc6Hd.", "Incorrect API key provided: ***."),
        ("密钥：0123456789abcdef0123456789abcdef无效", "密钥：***无效"),
        (
            "no model Meta-Llama-3-8B-Instruct-Q4 at " + "9f" * 20,
            "no model Meta-Llama-3-8B-Instruct-Q4 at " + "9f" * 20,
        ),
        ("KeyError: 'sort_key'; max_tokens: 100000", "KeyError: 'sort_key'; max_tokens: 100000"),
    ],
)
def test_a_message_loses_keys_and_nothing_else(message, shown):
    assert mask(message) == shown
