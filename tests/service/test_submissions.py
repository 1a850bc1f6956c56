"""Submissions: one report for one manifest, counted attempts, and stated limits."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import httpx2
import pytest
from support.files import read_rows
from support.model_server import Http, verdict
from support.team import BAD, GOOD, ODD, PEOPLE, settle, sha, write_answers

from assay import AssayError, InputError
from assay.files.writing import write_rows
from assay.runs.record import read_report
from assay.server.service.worker import next_task, working


def report_of(team, found):
    return read_report(team.download(found))[0]


@pytest.mark.tier2
def test_the_command_gives_the_signed_report_and_the_exit_code(team, cli, tmp_path):
    with working(team.service):
        for commit, (answers, code) in enumerate([(GOOD, 0), (BAD, 1), (ODD, 3)], 1):
            file, out = write_answers(tmp_path / "p.jsonl", answers), tmp_path / "out"
            outcome = cli("submit", "bot", file, "--commit", sha(commit), "--out", out)
            assert (outcome.code, "taken on trust" in outcome.out) == (code, True)
            assert cli("verify", out, "--signer", team.service.key.signer, "--commit", sha(commit)).code == 0
    assert cli("fetch", "bot", "--commit", sha(1), "--out", out, "--signer", "ed25519:" + "0" * 64).code == 4
    assert cli("fetch", "bot", "--commit", sha(9), "--out", out).code == 2
    assert not (out / "report.json").exists()


@pytest.mark.tier2
def test_a_chinese_suites_report_is_shown_all_in_chinese(start, cli):
    team = start(language="zh")
    team.submit(1, ODD)
    shown = cli("fetch", "bot", "--commit", sha(1), "--out", team.home / "out").out
    assert ("等待中" in shown, "Metric" in shown) == (True, False)


@pytest.mark.tier2
def test_a_wrong_address_or_token_is_named(team, cli, monkeypatch):
    fetch = ("fetch", "bot", "--commit", sha(1), "--out", team.home / "out")
    assert "Check the address." in cli(*fetch, "--url", f"{team.url}/runs").err
    monkeypatch.setenv("ASSAY_TOKEN", "revoked")
    assert "ASSAY_TOKEN" in cli(*fetch).err


@pytest.mark.tier2
def test_the_same_predictions_in_any_order_and_format_get_the_same_report(team, server):
    first = team.submit(1, BAD)
    before = {path.name: path.read_bytes() for path in team.download(first).iterdir()}
    for name in ("again.csv", "again.xlsx"):
        write_rows(team.home / name, read_rows(team.home / "answers.jsonl")[::-1])
        again = team.client("robot").submit("bot", team.home / name, commit=sha(1), pull_request=7)
        assert (again.job, again.run) == (first.job, first.run)
    assert {path.name: path.read_bytes() for path in team.download(team.now(again)).iterdir()} == before
    assert len(server.calls) == 5


@pytest.mark.tier2
def test_twins_become_one_job(team):
    client, file = team.client("robot"), write_answers(team.home / "p.jsonl", GOOD)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: client.submit("bot", file, commit=sha(1)).job, range(6)))) == 1


def test_an_empty_commit_is_no_fresh_roll_and_a_retest_is_budgeted_and_shown(start, server):
    team = start(limits={"retests": 1})
    assert team.submit(1, BAD).verdict == "BLOCK"
    server.respond = lambda call: verdict("pass")
    empty = report_of(team, team.submit(2, BAD))
    assert (empty.verdict, empty.attempts.number, empty.attempts.earlier_verdicts) == ("BLOCK", 2, ["BLOCK"])
    with pytest.raises(InputError, match="other predictions"):
        team.push(2, GOOD)
    retested = team.submit(2, BAD, retest=True)
    assert retested.verdict == "PASS"
    assert "retests: 1" in team.forge.comments[0]["body"]
    assert team.submit(2, BAD).job == retested.job
    assert team.submit(3, BAD).verdict == "PASS"
    with pytest.raises(InputError, match="1 retests"):
        team.push(3, BAD, retest=True)
    assert report_of(team, team.submit(4, GOOD, pull_request=8)).attempts.number == 1


@pytest.mark.tier2
def test_attempts_are_budgeted_and_cannot_be_booked_elsewhere(start):
    team = start(limits={"attempts": 2})
    for commit, answers in enumerate((BAD, ODD, BAD), 1):
        team.push(commit, answers)
    with pytest.raises(InputError, match="2 attempts"):
        team.push(4, GOOD)
    team.forge.heads[8] = sha(99)
    with pytest.raises(InputError, match="head of pull request 8"):
        team.client("robot").submit("bot", team.home / "answers.jsonl", commit=sha(4), pull_request=8)
    assert team.submit(4, GOOD, pull_request=None).state == "success"
    assert (team.forge.state(sha(4)), team.forge.state(sha(4), "assay-branch/bot")) == (None, "success")
    assert team.submit(4, GOOD, person="root").state == "success"


@pytest.mark.parametrize(("label", "expected"), [("pass", "PASS"), ("fail", "BLOCK")])
@pytest.mark.tier2
def test_a_persons_ruling_follows_the_same_answers_to_the_next_commit(team, label, expected):
    first = team.submit(1, ODD)
    team.review(first, label)
    merged = team.submit(2, ODD, pull_request=None)
    assert (team.now(first).verdict, merged.verdict) == (expected, expected)
    assert "review_carried_over" in [notice.code for notice in report_of(team, merged).notices]
    assert team.submit(3, ["new", *ODD[1:]]).verdict == expected
    assert team.submit(4, ODD[::-1], pull_request=8).verdict == "REVIEW"


@pytest.mark.tier2
def test_a_staging_endpoint_is_asked_once_for_each_commit(start, server):
    judge, answers = server.respond, iter(GOOD + BAD)
    server.respond = lambda call: Http(200, {"answer": next(answers)}) if call.path.endswith("/ask") else judge(call)
    team = start(held={"staging": True}, candidate={"http": f"{server.url}/ask", "concurrency": 1})
    assert [team.submit(commit, None).verdict for commit in (1, 1, 2)] == ["PASS", "PASS", "BLOCK"]
    with pytest.raises(InputError, match="another build"):
        team.push(2, None, build="again")
    with pytest.raises(InputError, match="takes no predictions"):
        team.push(3, GOOD)


def test_nothing_in_an_upload_is_opened_or_run(team, server, tmp_path):
    (private := tmp_path / "private.txt").write_text("only on the service")
    (code := tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    texts = [f"file://{private}", f"{server.url}/fetched", f"file://{code}:main", "{{7*7}} ${JUDGE_KEY}"]
    rows = [{"answer": text, "retrieved": [text], "python": text, "$ref": text, "dataset": text} for text in texts]
    folder = team.download(team.submit(1, rows))
    assert [row["answer"] for row in read_rows(folder / "predictions.jsonl")] == texts
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}
    assert not (tmp_path / "ran").exists()
    assert not any(b"only on the service" in path.read_bytes() for path in folder.iterdir())


@pytest.mark.tier2
def test_a_bad_upload_names_its_line_and_costs_no_attempt(team, cli):
    (file := team.home / "p.jsonl").write_text('{"id": "q0000", "answer": "fine"}\n{"id": \n')
    outcome = cli("submit", "bot", file, "--commit", sha(1), "--out", team.home / "out")
    assert (outcome.code, "the upload:2:" in outcome.err) == (2, True)
    (file := team.home / "p.CSV").write_text("id,answer\n")
    assert "needs a file" in cli("submit", "bot", file, "--commit", sha(1), "--out", team.home / "out").err
    strangers = team.submit(1, [{"id": "other", "answer": "fine"}])
    assert (strangers.state, strangers.exit_code, team.forge.state(sha(1))) == ("error", 2, "error")
    assert strangers.description.startswith("the upload: No id")
    assert report_of(team, team.submit(1, GOOD)).attempts.number == 1


@pytest.mark.tier2
def test_a_broken_provider_is_an_error_and_the_next_submission_resumes(team, server):
    judge, server.respond = server.respond, lambda call: Http(401, {"error": call.headers["authorization"]})
    broken = team.submit(1, GOOD)
    assert (broken.state, broken.exit_code, "judge-secret" in broken.description) == ("error", 4, False)
    server.respond = judge
    assert (team.submit(1, GOOD).verdict, team.forge.state(sha(1))) == ("PASS", "success")


@pytest.mark.tier2
def test_a_job_that_runs_too_long_is_never_green(start):
    team = start(limits={"job_minutes": 1e-9})
    assert "ran over" in team.submit(1, GOOD).description
    assert team.forge.state(sha(1)) == "error"


def test_waiting_too_long_is_exit_4(team, cli):
    file = write_answers(team.home / "p.jsonl", GOOD)
    assert cli("submit", "bot", file, "--commit", sha(1), "--timeout", "0s", "--out", team.home / "out").code == 4


def test_a_task_has_one_holder_at_a_time(team):
    team.push(1, GOOD)
    lease = timedelta(minutes=1)
    with next_task(team.store, "evaluate", lease) as first, next_task(team.store, "evaluate", lease) as second:
        assert (first.job_id, second) == (1, None)


def test_limits(start):
    team = start(
        limits={"upload_mb": 0.01, "upload_rows": 4, "waiting_jobs": 1, "submissions_per_hour": 6},
        held={"submitters": ["robot"]},
    )
    with pytest.raises(InputError, match=r"limit of 0\.01 MB"):
        team.push(1, ["x" * 20_000_000])
    with pytest.raises(InputError, match="4 rows"):
        team.push(1, ["x"] * 5)
    with httpx2.Client(
        base_url=f"{team.url}/api/v1", headers={"Authorization": f"Bearer {team.tokens['robot']}"}
    ) as http:
        commits = count(1)

        def post(content, **query):
            return http.post("/suites/bot/jobs", params={"commit": sha(next(commits))} | query, content=content)

        row = b'{"id": "q0000", "answer": "fine"}\n'
        assert post(iter([b" " * 1000] * 20)).status_code == 413
        for wrong in ({"commit": "../x"}, {"format": "xlsx"}, {"build": "a\0"}, {"pull_request": 2**70}):
            assert post(row, **wrong).status_code in (400, 422)
        assert [post(row).status_code for _ in range(2)] == [200, 429]
        settle(team.service)
        assert post(row).status_code == 200
        settle(team.service)
        assert "6 submissions an hour" in post(row).json()["detail"]
    with pytest.raises(InputError, match="submitters"):
        team.push(9, GOOD, person="root")


def test_every_route_is_described_and_refuses_the_wrong_role(team):
    readers = {"robot", "dana", "ada", "bo"}
    allowed = {"jobs": {"robot"}, "waivers": readers - {"robot"}}
    with httpx2.Client(base_url=f"{team.url}/api/v1") as http:
        paths = http.get("/openapi.json").json()["paths"]
        assert len(paths) == 9
        for path, methods in paths.items():
            [method] = methods
            url = path.format(suite="bot", job=1, waiver=1, commit=sha(1))
            assert http.request(method, url).status_code == 401
            admitted = {
                name
                for name in PEOPLE
                if http.request(method, url, headers={"Authorization": f"Bearer {team.tokens[name]}"}).status_code
                != 403
            }
            expected = readers if method == "get" else allowed.get(path.rpartition("/")[2], {"ada", "bo"})
            assert admitted == expected | {"root"}, path
        huge = json.dumps({"why": "x" * 100_000})
        headers = {"Authorization": f"Bearer {team.tokens['ada']}", "Content-Type": "application/json"}
        assert http.post("/suites/bot/baseline/rollback", content=huge, headers=headers).status_code == 413


@pytest.mark.parametrize("variable", ["ASSAY_SIGNING_KEY", "JUDGE_KEY", "GITHUB_TOKEN"])
def test_a_missing_key_shows_at_start_up(start, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(AssayError, match=variable):
        start()


def test_a_retest_elsewhere_is_budgeted_and_never_reaches_a_blocked_change(start, server):
    team = start(limits={"retests": 1})
    assert team.submit(1, BAD).verdict == "BLOCK"
    server.respond = lambda call: verdict("pass")
    assert team.submit(2, BAD, pull_request=None, retest=True).verdict == "PASS"
    assert team.submit(3, BAD).verdict == "BLOCK"
    with pytest.raises(InputError, match="1 retests"):
        team.push(4, BAD, pull_request=None, retest=True)


def test_a_merge_keeps_the_retest_of_its_pull_request(team, server):
    team.submit(1, BAD)
    server.respond = lambda call: verdict("pass")
    team.submit(1, BAD, retest=True)
    server.respond = lambda call: verdict("fail")
    assert team.submit(2, BAD, pull_request=None).verdict == "PASS"


def test_a_blocked_commit_gets_no_fresh_start_outside_its_pull_request(start):
    team = start(limits={"retests": 1})
    team.submit(1, BAD)
    with pytest.raises(InputError, match="other predictions"):
        team.push(1, GOOD, pull_request=None)
    team.submit(1, BAD, retest=True)
    with pytest.raises(InputError, match="1 retests"):
        team.push(1, GOOD, pull_request=None, retest=True)
    assert team.submit(1, BAD, pull_request=None).verdict == "BLOCK"
