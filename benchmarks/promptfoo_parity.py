"""Thirteen configs in Assay and in real promptfoo: are the answers and each assertion's result the same?

    python -m benchmarks.promptfoo_parity [--record] [CONFIG ...]

Needs `promptfoo` on the PATH, Linux and root. Both run against one scripted server, in a network namespace with only
loopback, because promptfoo tries a telemetry request even when opted out. `--record` saves promptfoo's results, which
the test suite then holds Assay to.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from assay.runs.running import run
from assay.suite.importers.promptfoo.graded import GRADED
from assay.suite.importers.promptfoo.templates import js_json
from assay.suite.sources import load_variants

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.files import read_rows
from support.model_server import Http, ModelServer, completion, verdict

CONFIGS = sorted(path.parent for path in Path(__file__).parent.glob("promptfoo_configs/*/promptfooconfig.yaml"))
RECORDED = "promptfoo_results.json"
GRADER = "openai:chat:judge-1"
QUIET = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "REDTEAM_REMOTE_GENERATION")


def respond(call):
    """Each reply repeats what was sent, so that equal answers mean equal requests."""
    body = call.body
    if "/ask" in call.path:
        text = json.dumps([body, call.headers.get("x-team")], ensure_ascii=False) + body["query"]
        user = parse_qs(urlsplit(call.path).query).get("user", [""])[0]
        return Http(200, {"replies": [{"text": text}], "user": user}, {"Content-Type": "application/json"})
    if call.path.endswith("/embeddings"):
        counts = [body["input"].count(letter) for letter in "aet"]
        return Http(200, {"data": [{"embedding": counts}], "usage": {}}, {"Content-Type": "application/json"})
    if body["model"] == "judge-1":
        return judge(call)
    messages = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    lines = [f"{message['role']}: {plain(message['content'])}" for message in messages + body["messages"]]
    text = "\n".join([*lines, f"{body['temperature']:g} {body.get('max_tokens') or body['max_completion_tokens']}"])
    if not call.path.endswith("/messages"):
        return completion(text, model=body["model"])
    reply = {"id": "1", "type": "message", "model": body["model"], "content": [{"type": "text", "text": text}]}
    ending = {"stop_reason": "end_turn", "usage": {"input_tokens": 100, "output_tokens": 10}}
    return Http(200, reply | ending, {"Content-Type": "application/json"})


def plain(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def judge(call):
    """Understands 'Mentions WORD', in either tool's prompt."""
    if rubric := call.section("reference"):
        holds = (rubric.split()[-1] in call.section("answer")) != ("NOT" in rubric)
        return verdict("pass" if holds else "fail")
    answer, rubric = re.search(r"<Output>\n(.*)\n</Output>\n<Rubric>\n(.*)\n</Rubric>", call.prompt, re.S).groups()
    holds = rubric.split()[-1] in answer
    return json.dumps({"reason": "because", "pass": holds, "score": int(holds)})


def environment(server):
    origin = server.url.removesuffix("/v1")
    keys = {"OPENAI_API_KEY": "mock", "ANTHROPIC_API_KEY": "mock"}
    return keys | {"OPENAI_BASE_URL": server.url, "ANTHROPIC_BASE_URL": origin, "SERVICE_URL": origin}


def in_promptfoo(folder, server, more=None):
    """For each prompt on each provider, and each test: the answer, each assertion's result, and the test's."""
    quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in QUIET} | {"DO_NOT_TRACK": "1"}
    proxy = {"HTTPS_PROXY": server.url.removesuffix("/v1"), "NO_PROXY": "127.0.0.1"}
    variables = (
        environment(server) | quiet | proxy | {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
    )
    command = ["promptfoo", "eval", "--no-cache", "--no-table", "--grader", GRADER, "-o", "out.json"]
    done = subprocess.run(
        command, cwd=folder, env=variables | (more or {}), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode not in (0, 100):
        raise RuntimeError(done.stdout + done.stderr)
    rows = json.loads((folder / "out.json").read_text(encoding="utf-8"))["results"]["results"]
    return [
        {
            "answer": as_text((row.get("response") or {}).get("output")),
            # With weight 0, promptfoo records a pass whatever happened; the score still tells.
            "assertions": [
                bool(part["score"]) if part["assertion"].get("weight") == 0 else part["pass"]
                for part in (row.get("gradingResult") or {}).get("componentResults", ())
            ],
            "passed": row["success"],
        }
        for row in sorted(rows, key=lambda row: (row["promptIdx"], row["testIdx"]))
    ]


def as_text(output):
    return output if output is None or isinstance(output, str) else js_json(output)


def in_assay(folder, named=False):
    """Return the same rows as `in_promptfoo`. If `named`, each also has its assertions' kinds."""
    rows = []
    for suite in load_variants(folder, grader=GRADER).values():
        done = run(suite, allow_uncertified=True)
        answers = {row["id"]: row.get("answer") for row in read_rows(done.folder / "predictions.jsonl")}
        results = {row["id"]: row.get("candidate", {}) for row in read_rows(done.folder / "results.jsonl")}
        for case in read_rows(folder / suite.spec.dataset):
            passed = {
                name: {1: True, 0: False}.get(one.get("score")) for name, one in results.get(case["id"], {}).items()
            }
            rows.append(
                {
                    "answer": answers[case["id"]],
                    "assertions": [passed[name] for name in metric_names(case)],
                    "passed": all(one for name, one in passed.items() if done.report.metrics[name].verdict),
                }
                | ({"kinds": list(map(kind_of, case["assertions"]))} if named else {})
            )
    return rows


def kind_of(assertion):
    return "left-out" if assertion.get("metric") == "left-out" else assertion["type"].removeprefix("not-")


def metric_names(case):
    """As docs/how-to/promptfoo.md says that assertions are named."""
    seen = Counter()
    for assertion in case["assertions"]:
        name = assertion.get("metric", assertion["type"])
        if assertion["type"].removeprefix("not-") in GRADED:
            name = f"{assertion['metric']}:llm-rubric" if "metric" in assertion else "llm-rubric"
            name += "" if case["threshold"] is None and assertion.get("weight", 1) else "-advisory"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}-{seen[name]}"


def enter_namespace(module):
    """Start this benchmark again where loopback is the only network."""
    if not os.environ.get("IN_NETNS"):
        start = 'ip link set lo up && IN_NETNS=1 exec "$@"'
        again = [sys.executable, "-m", module, *sys.argv[1:]]
        sys.exit(subprocess.run(["unshare", "-n", "sh", "-c", start, "sh", *again]).returncode)


def main():
    enter_namespace("benchmarks.promptfoo_parity")
    print("| Config | Answers | Same answer | Same test result | Assertions | Failing | Same result |")
    print("|---|---|---|---|---|---|---|")
    different = []
    with ModelServer() as server, tempfile.TemporaryDirectory() as scratch:
        server.respond = respond
        os.environ.update(environment(server), no_proxy="127.0.0.1")
        for source in [path for path in CONFIGS if path.name in sys.argv] or CONFIGS:
            folder = shutil.copytree(source, Path(scratch, source.name))
            theirs = in_promptfoo(folder, server)
            if "--record" in sys.argv:
                lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in theirs)
                (source / RECORDED).write_text(f"[\n{lines}\n]\n", encoding="utf-8")
            pairs = list(zip(in_assay(folder), theirs, strict=True))
            marks = [pair for one, other in pairs for pair in zip(one["assertions"], other["assertions"], strict=True)]
            same = [sum(one[key] == other[key] for one, other in pairs) for key in ("answer", "passed")]
            counts = [len(pairs), *same, len(marks), sum(not b for _, b in marks), sum(a == b for a, b in marks)]
            print(f"| {source.name} | {' | '.join(map(str, counts))} |", flush=True)
            different += [(source.name, one, other) for one, other in pairs if one != other]
    for name, ours, theirs in different:
        print(f"{name}:\n  Assay     {ours}\n  promptfoo {theirs}", file=sys.stderr)
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
