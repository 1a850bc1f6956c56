"""A Python judge's replies and certificate count only while everything that it rests on is unchanged."""

import functools
import json
import os
import subprocess
import sys
import time

import pytest
from support.files import results_of, write_rows, write_suite

import assay
from assay.files.user_code.functions import UNKNOWN_PART, Snapshot, load_function
from assay.judges.dependencies import changed_dependencies

HEAD = "import functools, json, os\nfrom concurrent.futures import ThreadPoolExecutor\nfrom pathlib import Path\n"
REPLY = """
HERE = Path(__file__).parent
def reply(prompt):
    return json.dumps({"reason": "It reads so.", "label": "fail" if word() in prompt else "pass"})
"""
READ = "(HERE / 'word.txt').read_text()"
WAYS = {
    "at import": "WORD = Path(__file__).with_name('word.txt').read_text()\ndef word(): return WORD",
    "in each call": f"def word(): return {READ}",
    "once": f"@functools.cache\ndef word(): return {READ}",
    "into a global": f"WORD = None\ndef word():\n    global WORD\n    WORD = WORD or {READ}\n    return WORD",
    "in a thread": f"def word(): return ThreadPoolExecutor(1).submit(lambda: {READ}).result()",
    "by a pattern": "def word(): return ''.join(path.read_text() for path in HERE.glob('*.txt'))",
    "from a variable": "def word(): return os.environ['JUDGE_' + 'WORD']",
    "from getenv": "WORD = os.getenv('JUDGE_WORD')\ndef word(): return WORD",
}


def slow(way):
    return pytest.param(way, marks=pytest.mark.tier2)


def suite_with(folder, code=None, reference="judge.py:reply"):
    if code:
        (folder / "judge.py").write_text(HEAD + code + REPLY)
    rows = [
        {
            "id": f"g{n}",
            "input": f"gold {n}",
            "answer": "RUDE" if n % 2 else "Gladly.",
            "label": ("pass", "fail")[n % 2],
        }
        for n in range(30)
    ]
    write_rows(folder / "gold.jsonl", rows)
    judges = {"j": {"rubric": {"criterion": "It is polite."}, "model": {"python": reference}}}
    return write_suite(folder, {"m": {"judge": "j", "min": 0.5, "basis": "observed"}}, ["RUDE"] * 3, judges=judges)


def calibrate(folder):
    return assay.calibrate(folder, judge="j", gold=folder / "gold.jsonl").outcome


@pytest.fixture
def set_word(tmp_path, monkeypatch):
    def put(word):
        (tmp_path / "word.txt").write_text(word)
        monkeypatch.setenv("JUDGE_WORD", word)

    put("RUDE")
    return put


@pytest.mark.parametrize("way", [way if way in ("once", "from a variable") else slow(way) for way in WAYS])
def test_an_edited_judge_loses_its_replies_and_its_certificate(tmp_path, set_word, way):
    suite = suite_with(tmp_path, WAYS[way])
    assert (calibrate(suite), assay.run(suite).report.judges["j"].standing) == ("qualified", "qualified")
    set_word("NEVER SAID")
    run = assay.run(suite)
    assert (run.verdict, [one["score"] for one in results_of(run, "m")]) == ("REVIEW", [1, 1, 1])
    assert "Changed since its certificate" in run.report.judges["j"].problems[0]
    assert calibrate(suite) == "refused"


def test_a_function_redefined_in_a_notebook_is_another_judge(tmp_path, monkeypatch):
    def define(word):
        cell = {"__name__": "notebook"}
        exec(f"import json\n__file__ = '.'\n{HEAD}def word(): return {word!r}{REPLY}", cell)
        monkeypatch.setattr(sys.modules["__main__"], "reply", cell["reply"], raising=False)

    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    suite = suite_with(tmp_path, reference="__main__:reply")
    define("RUDE")
    assert calibrate(suite) == "qualified"
    define("NEVER SAID")
    assert (assay.run(suite).verdict, calibrate(suite)) == ("REVIEW", "refused")


def test_a_judges_own_counter_log_and_key_are_no_edit(tmp_path, monkeypatch):
    code = """
CALLS = []
def word():
    CALLS.append(len(os.environ["JUDGE_API_KEY"]))
    with open(HERE / "calls.log", "a") as log:
        log.write(str({**os.environ}.keys()))
    return "RUDE"
"""
    suite = suite_with(tmp_path, code)
    monkeypatch.setenv("JUDGE_API_KEY", "first-key-123456")
    assert (calibrate(suite), assay.run(suite).verdict) == ("qualified", "BLOCK")
    monkeypatch.setenv("JUDGE_API_KEY", "second-key-123456")
    again = assay.run(suite)
    assert (again.report.judges["j"].standing, again.meta.calls.made) == ("qualified", 0)
    assert "first-key" not in (suite / "certificates" / "j.json").read_text()


def test_an_override_that_appears_later_is_an_edit(tmp_path):
    suite = suite_with(tmp_path, f"def word(): return {READ} if (HERE / 'word.txt').exists() else 'RUDE'")
    assert calibrate(suite) == "qualified"
    (suite / "word.txt").write_text("NEVER SAID")
    assert assay.run(suite).report.judges["j"].problems == ("Changed since its certificate: word.txt.",)


@pytest.mark.tier2
def test_a_certificate_binds_nothing_of_the_machine(tmp_path):
    code = "import mimetypes, ssl\ndef word(): return ssl.create_default_context() and (mimetypes.init() or 'RUDE')"
    calibrate(suite_with(tmp_path, code))
    bound = json.loads((tmp_path / "certificates" / "j.json").read_text())["depends_on"]
    assert [name for name in bound if not name.startswith("value ")] == []


def test_a_certificate_that_lists_nothing_does_not_cover_a_later_prompt(tmp_path, set_word):
    judge = assay.load_suite(suite_with(tmp_path, WAYS["at import"])).judge("j")
    (certificate := tmp_path / "j.json").write_text("{}")
    assert changed_dependencies(judge, None, certificate) == []
    os.utime(tmp_path / "word.txt", (time.time() + 60,) * 2)
    assert changed_dependencies(judge, None, certificate) == ["word.txt"]


class Grader:
    def __init__(self, limit):
        self.limit = limit

    def __call__(self, text):
        return len(text) < self.limit

    def method(self, text):
        return self(text)


def closing_over(limit):
    return lambda text: len(text) < limit


def from_cell(source):
    def make(limit):
        cell = {"__name__": "cell"}
        exec(source.format(limit), cell)
        return cell["check"]

    return make


@pytest.mark.parametrize(
    "make",
    [
        closing_over,
        Grader,
        lambda limit: Grader(limit).method,
        lambda limit: functools.partial(Grader.method, Grader(limit)),
        lambda limit: lambda text, most=limit: most,
        lambda limit: closing_over({"deep": [{limit}]}),
        from_cell("check = lambda text: {}"),
        from_cell("MOST = {}\ndef helper(): return [MOST for _ in 'a']\ndef check(text): return helper() or check"),
        from_cell("class Rule:\n    most = {}\ndef check(text): return Rule().most"),
        from_cell("import dataclasses\nRule = dataclasses.make_dataclass('R', ['a'])\nR = Rule({})\ncheck = lambda: R"),
    ],
)
def test_a_callable_is_known_by_what_it_holds(tmp_path, make):
    first, same, other = (load_function(make(limit), tmp_path).digest for limit in (5, 5, 6))
    assert first == same != other


def test_what_cannot_be_looked_into_is_never_the_same_twice(tmp_path):
    function = load_function(closing_over(iter([1, 2])), tmp_path)
    assert Snapshot(function).depends_on()[UNKNOWN_PART] != Snapshot(function).depends_on()[UNKNOWN_PART]
    assert UNKNOWN_PART not in Snapshot(load_function(Grader(5), tmp_path)).depends_on()


@pytest.mark.tier2
def test_an_identity_is_the_same_in_another_process_and_folder(tmp_path):
    code = """
import dataclasses, enum, logging, pathlib, re, sys
from assay.files.user_code.functions import load_function
class Tone(enum.Enum):
    WARM = 1
@dataclasses.dataclass
class Rule:
    words: set = dataclasses.field(default_factory=lambda: {"a", "b", "c", "d"})
HERE, RULE, LOG, PATTERN = pathlib.Path(__file__).parent, Rule(), logging.getLogger("x"), re.compile("a+")
print(load_function(lambda text: (text in {"x", "y", "z"}, HERE, RULE, LOG, PATTERN, Tone.WARM), HERE).digest)
"""
    digests = set()
    for seed in "12":
        (tmp_path / seed).mkdir()
        (script := tmp_path / seed / "script.py").write_text(code)
        digests.add(subprocess.check_output([sys.executable, script], env=os.environ | {"PYTHONHASHSEED": seed}))
    assert len(digests) == 1
