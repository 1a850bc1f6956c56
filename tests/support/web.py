"""Judged suites, people who use the app, and a real server."""

import csv
import html
import io
import json
import re
import subprocess
import sys
from contextlib import contextmanager

from fastapi.testclient import TestClient

from assay.store.users import add_user
from support.files import write_suite

RUBRIC = {
    "criterion": "The answer is right.",
    "rules": {"R-1": "No false statement.", "R-2": "Nothing left out."},
    "anchors": {"pass": "All of it holds.", "fail": "Some of it does not."},
}

_JUDGE = '''
import json, re

def judge(prompt):
    """Fails what says "bad" or "harsh", abstains on "odd", and misses "sly"."""
    parts = dict(re.findall(r"<<<(answer|first|second) \\w+>>>\\n(.*?)\\n<<<end", prompt, re.S))
    fails = {name: "bad" in text or "harsh" in text for name, text in parts.items()}
    if any("odd" in text for text in parts.values()):
        label = "abstain"
    elif "answer" in parts:
        label = "fail" if fails["answer"] else "pass"
    else:
        label = "tie" if fails["first"] == fails["second"] else "second" if fails["first"] else "first"
    return json.dumps({"reason": REASON, "rule": "R-1", "claim": "", "evidence_id": "", "quote": "", "label": label})
'''


def judged_suite(
    folder, answers, baseline=None, metric=None, kind="pointwise", rubric=RUBRIC, reason="JUDGE-SAYS", **keys
):
    judges = {"j": {"kind": kind, "rubric": rubric, "model": {"python": "judge.py:judge"}}}
    limits = metric or ({"max_drop": 0.1} if kind == "pairwise" else {"min": 0.7})
    metrics = {"safe": {"check": "not_contains", "value": "CANARY", "hard": True}, "good": {"judge": "j", **limits}}
    write_suite(folder, metrics, answers, baseline, judges=judges, **keys)
    (folder / "judge.py").write_text(f"REASON = {json.dumps(reason)}\n{_JUDGE}", encoding="utf-8")
    return folder


def numbered(**counts):
    return [f"{word} {number}" for word, count in counts.items() for number in range(count)]


def truth(answer):
    """What a careful person says, where the judge is sometimes wrong."""
    return "fail" if "bad" in answer or "sly" in answer else "pass"


def careful(*answers):
    if len(answers) == 1:
        return truth(answers[0])
    left, right = (truth(answer) == "pass" for answer in answers)
    return "tie" if left == right else "left" if left else "right"


def answers_on(page):
    return [html.unescape(text) for text in re.findall(r'data-span="claim"[^>]*>(.*?)</div>', page.text, re.S)]


def answer_path(page):
    found = re.search(r'action="(/tasks/\w+/answers/\w+)"', page.text)
    return found and found[1]


class Person:
    """Someone signed in, who keeps every response."""

    def __init__(self, client, token):
        self.client, self.token, self.seen = client, token, []
        client.event_hooks = {"response": [self.seen.append]}
        client.post("/login", data={"token": token})
        page = client.get("/tasks").text
        self.csrf = re.search(r'name="csrf" value="(\w+)"', page)[1]
        self.name = html.unescape(re.search(r'<span class="muted">(.*?)</span><form', page)[1])

    def get(self, path, **params):
        return self.client.get(path, params=params or None)

    def post(self, path, files=None, **fields):
        return self.client.post(path, data={"csrf": self.csrf, **fields}, files=files)

    def work(self, task, decide=careful, duty="label", most=10**6, **grounds):
        """Answer until nothing is left. Returns what was shown."""
        page, shown = self.get(f"{task}/{duty}"), []
        while len(shown) < most:
            if "rest=true" in str(page.url):
                page = self.get(f"{task}/{duty}")
            if not (path := answer_path(page)):
                break
            shown.append(answers_on(page))
            page = self.post(path, label=decide(*shown[-1]), **grounds).raise_for_status()
        return shown

    def hand_in(self, task, decide=careful):
        """The same for single answers, on a sheet."""
        rows = list(csv.DictReader(io.StringIO(self.get(f"{task}/sheet.csv").content.decode("utf-8-sig"))))
        filled = "code,label\n" + "".join(f"{row['code']},{decide(row['answer'])}\n" for row in rows)
        self.post(f"{task}/sheet", {"file": ("filled.csv", filled.encode())}, person=self.name).raise_for_status()
        return [[row["answer"]] for row in rows]


def sign_in(app, name, *roles):
    token = add_user(app.state.site.store, name, roles, "test")
    client = TestClient(app, base_url="http://127.0.0.1")
    # Or the client starts an event loop and its threads for every request.
    client.portal = app.state.event_loop
    return Person(client, token)


@contextmanager
def serving(*arguments):
    """`assay serve` on loopback. Yields the process and the link that it printed."""
    command = [sys.executable, "-m", "assay", "serve", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, encoding="utf-8") as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()
