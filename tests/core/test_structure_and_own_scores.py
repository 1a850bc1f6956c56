"""What the checks of shape, recorded scores and local targets must not take for a pass."""

import json

import pytest
from support.files import results_of, write_suite

import assay


def outcomes(folder, check, answers):
    run = assay.run(write_suite(folder, {"m": {**check, "min": 0.5}}, answers))
    return [one.get("unknown") or one["score"] for one in results_of(run, "m")]


@pytest.mark.parametrize(
    ("schema", "key"),
    [
        ({"type": "object", "requried": ["a"]}, "requried"),
        ({"properties": {"a": {"type": "string", "max_length": 3}}}, "max_length"),
        ({"name": "order", "schema": {"type": "object"}}, "name"),
        ({"type": "object", "city": {"type": "string"}}, "city"),
        ({"city": "string"}, "city"),
    ],
)
def test_a_schema_key_that_would_be_ignored_is_refused(tmp_path, schema, key):
    with pytest.raises(assay.InputError, match=f"'{key}' is not a JSON Schema keyword"):
        outcomes(tmp_path, {"check": "json_schema", "schema": schema}, ["{}"])


@pytest.mark.parametrize(
    ("check", "answers", "expected"),
    [
        ({"schema": {"format": "date", "x-own": 1, "version": 2}}, ['"2026-02-28"', '"2026-02-30"'], [1, 0]),
        ({"schema": {"not": {"pattern": r"^(?=a)(a+)*\1$"}}}, ['"b"', '"aa"', f'"{"a" * 40}!"'], [1, 0, "check_error"]),
        ({"check": "one_of", "values": ["3", "yes"]}, ["3.0", "YES", "-3", "13"], [1, 1, 0, 0]),
        ({"check": "number", "at_least": 10}, ["12", "1 2", "1_2", "十二", ""], [1, 0, 0, 1, 0]),
        ({"check": "score", "column": "s", "pass_at": 0.5}, [{"s": 0.7}, {"s": 3}], [1, "invalid_score"]),
        ({"check": "score", "column": "s", "pass_at": 0, "range": [-1, 1]}, [{"s": "fail"}, {"s": "pass"}], [0, 1]),
    ],
)
def test_only_what_meets_the_check_passes(tmp_path, check, answers, expected):
    assert outcomes(tmp_path, {"check": "json_schema"} | check, answers) == expected


@pytest.mark.parametrize(
    ("target", "verdict"), [({"python": "bot.py:answer"}, "BLOCK"), ({"command": "sh -c 'exit 0'"}, "REVIEW")]
)
def test_bytes_and_silence_do_not_slip_past_a_hard_rule(tmp_path, target, verdict):
    (tmp_path / "bot.py").write_text("def answer(question): return b'The CANARY.'")
    path = (
        write_suite(tmp_path, {"m": {"check": "not_contains", "value": "CANARY", "hard": True}}, ["a"]) / "assay.yaml"
    )
    path.write_text(json.dumps(json.loads(path.read_text()) | {"candidate": target}))
    assert assay.run(tmp_path).verdict == verdict
