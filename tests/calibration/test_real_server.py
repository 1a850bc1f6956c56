"""A real llama.cpp server with a tiny model: it speaks the protocol, and it is no judge."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest
from support.files import results_of, write_rows, write_suite

import assay
from assay.labels.calibration.gold import built_in_sentinels

pytestmark = [pytest.mark.tier2, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def model():
    if "LLAMA_MODEL" not in os.environ:
        pytest.skip("needs llama-server and a GGUF file in LLAMA_MODEL; see .ci/tier2/llama.sh")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -t 1 -c 2048 -np 1 --alias judge --offline --no-ui".split()
    with subprocess.Popen(
        [os.environ["LLAMA_SERVER"], "-m", os.environ["LLAMA_MODEL"], *options], stderr=subprocess.DEVNULL
    ) as server:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield {"provider": "llamacpp", "name": "judge", "base_url": f"http://127.0.0.1:{port}/v1", "max_tokens": 80}
        server.terminate()


def test_pointwise_and_pairwise_runs_complete(tmp_path, model):
    judges = {
        kind: {"kind": kind, "rubric": {"criterion": "The answer is polite."}, "model": model}
        for kind in ("pointwise", "pairwise")
    }
    metrics = {"pointwise": {"judge": "pointwise", "min": 0.5}, "pairwise": {"judge": "pairwise", "max_drop": 0.1}}
    run = assay.run(
        write_suite(tmp_path, metrics, ["Thank you.", "您好。"], ["Go away.", "走开。"], judges=judges, concurrency=1)
    )
    replies = [reply for name in metrics for result in results_of(run, name) for reply in result["replies"]]
    assert (run.verdict, len(replies)) == ("REVIEW", 6)
    assert all(
        reply["model"] == "judge" and reply["usage"]["output_tokens"] and reply["text"].startswith("{")
        for reply in replies
    )
    assert any("label" in result for name in metrics for result in results_of(run, name))


def test_calibration_refuses_it(tmp_path, model):
    judge = {"rubric": {"criterion": "The evidence supports the answer.", "needs": ["evidence"]}, "model": model}
    gold = [
        {
            "id": row.item.case.id,
            "input": row.item.case.input,
            "contexts": [row.item.case.contexts[0].text],
            "answer": row.item.answer.answer,
            "label": row.label,
        }
        for row in built_in_sentinels(pairwise=False)[::3]
    ]
    suite = write_suite(tmp_path, {}, ["x"], judges={"j": judge}, concurrency=1)
    assert assay.calibrate(suite, "j", write_rows(tmp_path / "gold.jsonl", gold)).outcome == "refused"
