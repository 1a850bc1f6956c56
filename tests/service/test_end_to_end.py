"""Real processes, from a submission to a verified release."""

import base64
import os
import re
import threading

import httpx2
import pytest
from support.files import read_rows
from support.forge_server import TOKEN
from support.model_server import Http
from support.postgres import PASSWORD, free_port
from support.team import BAD, ODD, add_people, eventually, kill, sha, write_answers, write_service

from assay.files.seal import SigningKey
from assay.store import Store
from assay.store.runs import zstd

pytestmark = pytest.mark.tier2


def review_in_the_web_app(link, token):
    """Pass every answer in the run's queue, and decide again. Returns how many answers that was."""
    with httpx2.Client(base_url=link.partition("/runs/")[0], follow_redirects=True, timeout=60) as web:
        page = web.post("/login", data={"token": token, "next": httpx2.URL(link).path})
        form = {"csrf": re.search(r'name="csrf" value="(\w+)"', page.text)[1]}
        task = web.post(f"{link}/queue", data=form).raise_for_status().url.path
        page, count = web.get(f"{task}/label"), 0
        while answer := re.search(r'action="(/tasks/[^"]+/answers/[^"]+)"', page.text):
            page, count = web.post(answer[1], data=form | {"label": "pass"}).raise_for_status(), count + 1
        web.post(f"{link}/decide", data=form).raise_for_status()
    return count


def test_submit_pending_review_success_on_postgresql_with_a_kill_midway(
    tmp_path, postgres, judge, server, forge, spawn, serve, monkeypatch
):
    config = write_service(tmp_path, judge, forge, {"allow_uncertified": False}, {"takeover_seconds": 3}, concurrency=1)
    with Store(postgres) as store:
        tokens = add_people(store)
    first, second, log = free_port(), free_port(), tmp_path / "output.log"
    for name, value in {"STORE": postgres, "URL": f"http://127.0.0.1:{first}", "TOKEN": tokens["robot"]}.items():
        monkeypatch.setenv(f"ASSAY_{name}", value)

    usual, killed = server.respond, threading.Event()
    server.respond = lambda call: (len(server.calls) < 3 or killed.wait()) and usual(call)
    forge.heads[7], service = sha(1), serve("--service", config, "--port", first)
    submit = ("assay", "submit", "bot", write_answers(tmp_path / "p.jsonl", ODD), "--pull-request", 7, "--commit")
    job = spawn(*submit, sha(1))
    eventually(lambda: len(server.calls) == 3 and forge.state(sha(1)) == "pending")
    kill(service)
    killed.set()
    serve("--service", config, "--port", first)
    serve("--service", config, "--port", second)
    assert job.wait() == 3, log.read_text()
    assert len(server.calls) == 5 + 1, "only the call that was under way is made again"

    link = eventually(lambda: re.search(r"\((http\S+)\)", forge.comments[0]["body"]))[1]
    assert forge.state(sha(1)) == "pending"
    assert review_in_the_web_app(f"http://127.0.0.1:{second}{httpx2.URL(link).path}", tokens["ada"]) > 0
    eventually(lambda: "## PASS" in forge.comments[0]["body"])
    states = [status["state"] for status in forge.statuses]
    assert (set(states[:-1]), states[-1], len(forge.comments)) == ({"pending"}, "success", 1)
    assert spawn("assay", "fetch", "bot", "--commit", sha(1)).wait() == 0
    demands = ("--release", "--commit", sha(1), "--signer", SigningKey.from_environment().signer)
    assert spawn("assay", "verify", "assay-report", *demands).wait() == 0

    # A provider that echoes its key in an error, once for one case and once for the whole run.
    for commit, status, code in ((2, 500, 3), (3, 401, 4)):
        server.respond = lambda call, status=status: Http(status, {"error": {"message": call.headers["authorization"]}})
        forge.heads[7] = sha(commit)
        write_answers(tmp_path / "p.jsonl", [*BAD[:3], f"new {commit}"])
        assert spawn(*submit, sha(commit), "--out", f"report-{commit}").wait() == code
    assert spawn("assay", "store", "export", "export").wait() == 0
    chunks = [base64.b64decode(row["data"]) for row in read_rows(tmp_path / "export" / "file_chunks.jsonl")]
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    everything = b"".join([*files, *map(zstd.decompress, chunks), str([forge.statuses, forge.comments]).encode()])
    assert b"Bearer ***" in everything
    keys = [os.environ["JUDGE_KEY"], os.environ["ASSAY_SIGNING_KEY"][-64:], TOKEN, PASSWORD, *tokens.values()]
    assert [key for key in keys if key.encode() in everything] == []
    assert "Traceback" not in log.read_text()


def test_the_guide(tmp_path, spawn, examples):
    guide, port = examples("docs/how-to/service.md#try-the-service"), {"8765": free_port()}
    start, submit = guide.text("sh", port), guide.text("sh", port)
    token, *release = (guide.text("sh") for _ in range(4))
    served, reviewed = (
        'until grep -q "Assay is at" output.log; do kill -0 $!; sleep 0.1; done',
        "until [ -e reviewed ]; do sleep 0.1; done",
    )
    shell, log = (
        spawn("bash", "-ec", "\n".join([start, served, submit, token, reviewed, *release])),
        tmp_path / "output.log",
    )
    eventually(lambda: re.search(r"^assay_", log.read_text(), re.M) or shell.poll() is not None)
    shown = re.search(r"^(http\S+/runs/\S+)\nexit code 3\n(assay_\S+)", log.read_text(), re.M)
    assert shown, log.read_text()
    assert "If labels can settle this" in log.read_text()
    assert review_in_the_web_app(*shown.groups()) == 3
    (tmp_path / "reviewed").touch()
    assert shell.wait() == 0, log.read_text()
    assert re.search(r"It may be released\..*exit code 1\nThe baseline of support-bot is", log.read_text(), re.S)
