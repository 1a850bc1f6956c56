"""A run stands for a commit only if everything that it read is as that commit has it."""

import json
import subprocess

import pytest
from support.files import read_rows, results_of, write_rows, write_suite

import assay

HERE = "from pathlib import Path\nHERE = Path(__file__).parent\n"
FILES = {
    "check.py": HERE
    + "import limits\ndef ok(case, prediction):\n"
    + "    return (HERE / 'lenient').exists() or prediction.answer in "
    + "(limits.WORD, next(HERE.glob('d/*')).read_text())",
    "limits.py": "WORD = 'never'",
    "d/allowed.txt": "never",
    "schema.json": '{"type": "object"}',
    "bot.py": HERE + "def answer(question): return (HERE / ('rep' + 'ly.txt')).read_text()",
    "reply.txt": "1",
    "bot.sh": "cat rep*.txt",
    "README.md": "A suite.",
}
OWN = {"m": {"check": "python", "function": "check.py:ok", "hard": True}}
SCHEMA = {"m": {"check": "json_schema", "schema": "schema.json", "hard": True}}


class Repository:
    def __init__(self, folder, metrics, **keys):
        self.folder = write_suite(folder, metrics, ["1"] * 2, ["1"] * 2)
        suite = json.loads((folder / "assay.yaml").read_text()) | keys
        self.write(FILES | {"assay.yaml": json.dumps(suite)})
        self.git("init", "-q")
        self.commit()

    def git(self, *words):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")
        self.head = self.git("rev-parse", "HEAD")

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

    def edited(self, **options):
        """Run the suite, and return what it says was edited."""
        self.run = assay.run(self.folder, **options)
        said = [notice.message for notice in self.run.report.notices if notice.code == "edited_files"]
        assert assay.verify(self.run.folder, assay.Demands(commit=self.head)).ok == (not said)
        return said and said[0].partition(": ")[2].partition(". Commit")[0]


@pytest.mark.parametrize(
    ("metrics", "keys", "name", "text"),
    [
        (OWN, {}, "check.py", "def ok(case, prediction): return True"),
        (OWN, {}, "limits.py", "WORD = '1'"),
        (OWN, {}, "d/allowed.txt", "1"),
        (OWN, {}, "lenient", ""),
        (SCHEMA, {}, "schema.json", "{}"),
        (SCHEMA, {"candidate": {"python": "bot.py:answer"}}, "reply.txt", "{}"),
        (SCHEMA, {"candidate": {"command": "sh bot.sh"}}, "reply.txt", "{}"),
    ],
)
def test_an_uncommitted_edit_that_gives_a_pass_releases_nothing(tmp_path, metrics, keys, name, text):
    repository = Repository(tmp_path, metrics, **keys)
    assert (repository.edited(), repository.run.verdict) == ([], "BLOCK")
    repository.write({name: text})
    assert (repository.edited(commit=repository.head), repository.run.verdict) == (name, "PASS")


@pytest.mark.tier2
def test_staged_deleted_hidden_and_untracked_files_count(tmp_path):
    repository = Repository(tmp_path, SCHEMA)
    repository.write({"schema.json": "{}"})
    repository.git("update-index", "--assume-unchanged", "schema.json")
    assert repository.edited() == "schema.json"
    repository.git("update-index", "--no-assume-unchanged", "schema.json")
    repository.git("add", "schema.json")
    assert repository.edited() == "schema.json"
    repository.git("reset", "-q", "--hard")
    (tmp_path / "d" / "allowed.txt").unlink()
    weak = write_rows(tmp_path / "weak.jsonl", read_rows(tmp_path / "baseline.jsonl"))
    assert repository.edited(baseline=weak) == "d/allowed.txt, weak.jsonl"


def test_generated_predictions_and_unread_files_do_not_count(tmp_path):
    repository = Repository(tmp_path, OWN, baseline={"python": "bot.py:answer"})
    repository.write({"README.md": "Reworded.", "notes.txt": "Not read."})
    fresh = write_rows(tmp_path / "fresh.jsonl", read_rows(tmp_path / "candidate.jsonl"))
    assert repository.edited(candidate=fresh) == []
    assert list(repository.run.report.manifest.files) == [
        "bot.py",
        "check.py",
        "d/allowed.txt",
        "limits.py",
        "reply.txt",
    ]


def test_the_files_of_a_promptfoo_config_count(tmp_path):
    repository = Repository(tmp_path, SCHEMA)
    tests = [{"vars": {"q": "Hello"}, "assert": [{"type": "contains", "value": "Hello"}]}]
    config = {"prompts": ["file://prompt.txt"], "providers": ["echo"], "tests": tests}
    repository.write({"assay.yaml": json.dumps(config), "prompt.txt": "Answer {{q}}"})
    repository.commit()
    assert repository.edited() == []
    repository.write({"prompt.txt": "Hello {{q}}"})
    assert repository.edited() == "prompt.txt"


@pytest.mark.tier2
def test_a_run_may_add_to_the_ledger_and_nobody_may_cut_it(tmp_path, cli):
    repository = Repository(tmp_path, SCHEMA)
    assert cli("data", "freeze", tmp_path / "cases.jsonl", "--role", "holdout", "--suite", tmp_path).code == 0
    repository.commit()
    assert (repository.edited(), repository.edited()) == ([], [])
    repository.git("add", "ledger")
    repository.git("commit", "-qm", "Use the holdout")
    repository.head, ledger = repository.git("rev-parse", "HEAD"), tmp_path / "ledger" / "events.jsonl"
    ledger.write_text(ledger.read_text().splitlines(keepends=True)[0])
    assert repository.edited() == "ledger/events.jsonl"


def test_a_prediction_for_another_question_is_refused(tmp_path, cli):
    rows = [{"question": " Question  0", "answer": "{}"}, {"question": "question 10", "answer": "{}"}]
    outcome = cli("run", write_suite(tmp_path, {"m": {"check": "json", "hard": True}}, rows))
    assert outcome.code == 2
    assert all(words in outcome.err for words in ("candidate.jsonl", "q0001", "question 10"))


def test_replies_without_an_answer_hold_only_for_the_suites_own_answers(tmp_path):
    reply = json.dumps({"reason": "It is right.", "label": "pass"})
    write_rows(tmp_path / "replies.jsonl", [{"id": f"q000{n}", "reply": reply} for n in range(2)])
    judges = {"j": {"rubric": {"criterion": "It is right."}, "model": {"recorded": "replies.jsonl"}}}
    suite = assay.load_suite(write_suite(tmp_path, {"m": {"judge": "j", "min": 0.5}}, ["right"] * 2, judges=judges))
    other = write_rows(tmp_path / "other.jsonl", [{"id": "q0000", "answer": "right"}, {"id": "q0001", "answer": "no"}])
    for candidate, unknown in ((other, "missing_reply"), (None, None)):
        run = assay.run(suite, candidate=candidate, allow_uncertified=True)
        assert [one.get("unknown") for one in results_of(run, "m")] == [None, unknown]
        assert assay.verify(run.folder).ok


EXITS = """
import asyncio, sys
class Stop(BaseException): pass
async def leave(): sys.exit(0)
async def gathered(*given): await asyncio.gather(leave(), asyncio.sleep(0))
async def in_thread(*given): await asyncio.to_thread(sys.exit, 0)
async def cancelled(*given): raise asyncio.CancelledError
def own_loop(*given): asyncio.run(gathered())
def stops(*given): raise Stop
def runs_out(*given): next(iter(()))
"""


@pytest.mark.parametrize("name", ["gathered", "in_thread", "cancelled", "own_loop", "stops", "runs_out"])
def test_code_that_tries_to_exit_is_a_failed_call(tmp_path, name):
    (tmp_path / "exits.py").write_text(EXITS)
    judges = {"j": {"rubric": {"criterion": "It is right."}, "model": {"python": f"exits.py:{name}"}}}
    check = f"exits.py:{name if name in ('own_loop', 'stops') else 'runs_out'}"
    metrics = {"m": {"judge": "j", "min": 0.5}, "own": {"check": "python", "function": check}}
    suite = json.loads((write_suite(tmp_path, metrics, ["a"], judges=judges) / "assay.yaml").read_text())
    (tmp_path / "assay.yaml").write_text(json.dumps(suite | {"baseline": {"python": f"exits.py:{name}"}}))
    run = assay.run(tmp_path)
    found = [results_of(run, *where)[0]["unknown"] for where in (["m"], ["own"], ["own", "baseline"])]
    assert (run.verdict, found) == ("REVIEW", ["provider_error", "check_error", "target_error"])


def test_an_exit_at_import_is_a_mistake_in_the_suite(tmp_path, cli):
    (tmp_path / "check.py").write_text("raise BaseException('Leaving.')")
    assert cli("run", write_suite(tmp_path, OWN, ["1"])).code == 2


def test_a_file_that_native_code_reads_counts(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    repository = Repository(tmp_path, SCHEMA, candidate={"python": "bot.py:answer"})
    read = "def answer(question): return pq.read_table(str(HERE / ('f' + 'aq.parquet')))['a'][0].as_py()"
    repository.write({"bot.py": HERE + "import pyarrow.parquet as pq\n" + read})
    parquet.write_table(arrow.table({"a": ["1"]}), tmp_path / "faq.parquet")
    repository.commit()
    assert (repository.edited(), repository.run.verdict) == ([], "BLOCK")
    parquet.write_table(arrow.table({"a": ["{}"]}), tmp_path / "faq.parquet")
    assert (repository.edited(), repository.run.verdict) == ("faq.parquet", "PASS")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_that_the_target_logs_to_is_no_input(tmp_path, journal):
    repository = Repository(tmp_path, SCHEMA, candidate={"python": "bot.py:answer"})
    logging = f"""
import sqlite3
async def answer(question, kept_open=[]):
    kept_open.append(log := sqlite3.connect(HERE / "trace.db"))
    log.executescript("pragma journal_mode={journal}; create table if not exists t(a); insert into t values (1)")
    return "1"
"""
    repository.write({"bot.py": HERE + logging})
    repository.commit()
    assert [repository.edited(), repository.edited()] == [[], []]
