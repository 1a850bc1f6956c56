"""The page on targets: each example is put into a suite, and does what the page says."""

from pathlib import Path

from support.files import read_rows
from support.live import live_suite, predictions
from support.model_server import Http, completion

HERE = Path()
POLICY = {"id": "E1", "text": "Refunds take 30 days."}


def test_targets(examples, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    cases = [{"input": "Refunds?", "contexts": [POLICY], "tenant": "acme"}]

    keys = examples("docs/how-to/targets.md#").yaml()
    server.respond = lambda call: call.prompt
    files = {"system.txt": "Be brief.", "approved.jsonl": '{"id": "q0000", "answer": "30 days"}'}
    rows = predictions(live_suite(Path("model"), keys.pop("candidate"), cases, files=files, **keys))
    assert [row["answer"] for row in rows] == ["[E1] Refunds take 30 days.\n\nQuestion: Refunds?"] * 3

    monkeypatch.setenv("STAGING", server.url)
    monkeypatch.setenv("STAGING_KEY", "staging-key")
    hits = [{"doc_id": "E1", "body": POLICY["text"]}]
    server.respond = lambda call: Http(200, completion("30 days").body | {"hits": hits})
    service = examples("docs/how-to/targets.md#call-an-http-service").yaml()["candidate"]
    [row] = predictions(live_suite(Path("http"), service, cases))
    call = server.calls[-1]
    assert (call.headers["authorization"], call.headers["x-tenant"]) == ("Bearer staging-key", "acme")
    assert (call.body, row["answer"], row["retrieved"]) == (
        {"question": "Refunds?", "messages": []},
        "30 days",
        [POLICY],
    )

    examples("docs/how-to/targets.md#call-a-function-or-a-command").save("bot.py")
    page = examples("docs/how-to/targets.md#reuse-answers")
    live_suite(HERE, {"python": "bot.py:answer"}, cases)
    page.command("assay run")
    Path("bot.py").write_text("def answer(question): raise RuntimeError('asked again')")
    page.run()
    for saved in ("approved.jsonl", "second-opinion/predictions.jsonl"):
        assert [(row["answer"], row["tool_calls"]) for row in read_rows(Path(saved))] == [("...", [])]
