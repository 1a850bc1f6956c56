"""The short way to read a plain chat log gives what the way through spans gives."""

import random

from assay.files.traces.assembly import assemble
from assay.files.traces.reading import spans_in
from assay.files.traces.request_logs import plain_transcript

ROLES = ["user", "assistant"] * 4 + ["system", "tool", "Human"]
TEXTS = ["How long?", "30 days", '{"answer": "yes"}', " "] * 3 + ["", "[REDACTED]", None]
COLUMNS = {"id": "r1", "user": None, "input": "own", "answer": "own", "error": "late", "usage": {"input_tokens": 3}}


def test_both_ways_give_the_same_request():
    chance, compared = random.Random(7), 0
    for _ in range(2000):
        messages = [{"role": chance.choice(ROLES), "content": chance.choice(TEXTS)} for _ in range(chance.randrange(5))]
        row = {"messages": messages} | {key: value for key, value in COLUMNS.items() if chance.random() < 0.3}
        if short := plain_transcript(row):
            compared += 1
            assert [request.row for request in assemble(spans_in(row))] == [short], row
    assert compared > 200
