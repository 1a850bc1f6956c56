"""Peak memory and time of `assay data sample` on a million spans, against only parsing the same file.

Each trace has five spans. They are written in five sweeps, so every trace is still open until the last fifth.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_PASSAGE = "Orders that are placed before noon ship on the same working day. " * 8
_PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def _attributes(step: int, number: int) -> dict[str, object]:
    question, answer = f"When does order {number} ship?", f"Order {number} ships today."
    model = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
        "llm.token_count.prompt": 100,
    }
    kind, own = [
        ("RETRIEVER", {"retrieval.documents.0.document.content": _PASSAGE}),
        ("TOOL", {"tool.name": "look_up", "input.value": json.dumps({"order": number}), "output.value": "today"}),
        ("LLM", model),
        ("GUARDRAIL", {"input.value": answer}),
        ("CHAIN", {"input.value": question, "output.value": answer, "session.id": f"c{number // 3}"}),
    ][step]
    return {"openinference.span.kind": kind, **own}


def _write(path: Path, traces: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for step in range(5):
            for number in range(traces):
                start = (1_772_352_000 + number) * 10**9
                pairs = _attributes(step, number).items()
                span = {
                    "traceId": f"{number + 1:032x}",
                    "spanId": f"{step + 1:016x}",
                    "parentSpanId": "" if step == 4 else f"{5:016x}",
                    "startTimeUnixNano": str(start),
                    "endTimeUnixNano": str(start + 10**9),
                    "attributes": [{"key": key, "value": {"stringValue": str(value)}} for key, value in pairs],
                }
                file.write(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n")


def _measure(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments, and return its CPU seconds and its peak memory in MB."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)])
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The command failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main(spans: int = 1_000_000) -> None:
    """Print the figures for a file of this many spans."""
    with TemporaryDirectory() as folder:
        _write(log := Path(folder, "spans.jsonl"), spans // 5)
        parsing, _ = _measure("-c", _PARSE, log)
        run = "from assay.cli import main; main()"
        seconds, memory = _measure("-c", run, "data", "sample", log, "--out", Path(folder, "cases.jsonl"))
        print(f"{spans:,} spans, {log.stat().st_size / 2**20:.0f} MB: peak memory {memory:.0f} MB")
        print(f"{seconds:.0f} CPU seconds, {seconds / parsing:.1f} times those of json.loads on each line")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
