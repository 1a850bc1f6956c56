import json
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.files import read_rows, write_rows

from assay.datasets.redaction import redact
from assay.datasets.sampling import sample
from assay.datasets.strata import StreamedDraw
from assay.files import tables, writing
from assay.records.errors import InputError


def traffic(count=1000):
    return [
        {
            "timestamp": f"2026-03-{1 + n * 10 // count:02}T08:00:00Z",
            "customer": "small" if n % 50 == 0 else "big",
            "question": f"question {n}",
            "response": "fine",
        }
        for n in range(count)
    ]


def drawn(tmp_path, rows, **options):
    (tmp_path / "out.jsonl").unlink(missing_ok=True)
    sample(write_rows(tmp_path / "log.jsonl", rows), tmp_path / "out.jsonl", **options)
    return read_rows(tmp_path / "out.jsonl")


def test_every_day_gets_its_share_and_the_seed_decides_the_rest(tmp_path):
    rows = drawn(tmp_path, traffic(), size=50)
    assert set(Counter(row["created_at"] for row in rows).values()) == {5}
    assert {(row["sampling_probability"], row["origin"], row["answer"]) for row in rows} == {
        (0.05, "production", "fine")
    }
    assert rows == drawn(tmp_path, traffic(), size=50) != drawn(tmp_path, traffic(), size=50, seed=1)


@pytest.mark.parametrize("column", ["类别", "category", "Source", "version"])
def test_where_takes_a_column_by_the_files_own_name(tmp_path, column):
    rows = [{"问题": f"q{n}", "类别": n % 2, "source": n % 2, "version": n % 2, "variant": 0} for n in range(4)]
    assert {row["input"] for row in drawn(tmp_path, rows, where={column: 1})} == {"q1", "q3"}


@pytest.mark.parametrize("role", [" User ", "ｕｓｅｒ", "用户"])
def test_a_role_is_known_however_it_was_typed(tmp_path, role):
    [row] = drawn(tmp_path, [{"messages": [{"role": role, "content": "问"}, {"role": "客服", "content": "答"}]}])
    assert (row["input"], row["answer"]) == ("问", "答")


def test_equal_strata_keep_weights_that_add_up_to_the_traffic(tmp_path):
    rows = drawn(tmp_path, traffic(), size=60, by=["Customer"], allocation="equal")
    assert Counter(row["customer"] for row in rows) == {"small": 20, "big": 40}
    assert sum(1 / row["sampling_probability"] for row in rows) == pytest.approx(1000)


@pytest.mark.parametrize(("allocation", "chances"), [("proportional", [0.2] * 3), ("equal", [1, 0.375, 0.15])])
def test_each_row_is_drawn_as_often_as_its_stated_probability(allocation, chances):
    counts, taken = {"a": 1, "b": 4, "c": 10}, Counter()
    size = 3 if allocation == "proportional" else 4
    for seed in range(2000):
        draw = StreamedDraw(counts, size, allocation, str(seed))
        rows = [(name, n, chance) for name in counts for n in range(counts[name]) if (chance := draw.take(name))]
        assert len(rows) == size
        taken.update(rows)
    assert len(taken) == 15
    for (name, _, chance), times in taken.items():
        assert chance == pytest.approx(chances["abc".index(name)]) == pytest.approx(times / 2000, abs=0.04)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_every_format_gives_the_same_sample(tmp_path, suffix, cli):
    writing.write_rows(log := tmp_path / f"log.{suffix}", traffic(100))
    assert cli("data", "sample", log, "-n", 10, "-o", tmp_path / f"out.{suffix}").code == 0
    ours = [row["id"] for _, row in tables.read_rows(tmp_path / f"out.{suffix}")]
    assert ours == [row["id"] for row in drawn(tmp_path, traffic(100), size=10)]


def otlp(attributes):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    times = {"startTimeUnixNano": "1772352000000000000", "endTimeUnixNano": "1772352001500000000"}
    spans = [{"spanId": "s1", **times, "attributes": pairs}, {"spanId": "s2", **times, "attributes": []}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def parts(role, text):
    return {"role": role, "parts": [{"type": "reasoning", "content": "hmm"}, {"type": "text", "content": text}]}


ASKED = [{"role": "system", "content": "rules"}, {"role": "user", "content": [{"type": "text", "text": "退款吗"}]}]
GEN_AI = {
    "gen_ai.input.messages": json.dumps([parts("user", "退款吗")]),
    "gen_ai.output.messages": json.dumps([parts("assistant", "可以")]),
}


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [*ASKED, {"role": "assistant", "content": "可以"}]},
        {"request": {"messages": ASKED}, "response": {"choices": [{"message": {"content": "可以"}}]}},
        {"request": {"messages": ASKED}, "response": {"content": [{"type": "text", "text": "可以"}]}},
        {"conversations": [{"from": "human", "value": "退款吗"}, {"from": "gpt", "value": "可以"}]},
        {"request": "退款吗", "response": "可以"},
        otlp(GEN_AI),
        otlp({"gen_ai.prompt.0.content": "退款吗", "gen_ai.completion.0.content": "可以"}),
        {"context": {"span_id": "0x1"}, "start_time": "2026-03-01T08:00:00Z", "attributes": GEN_AI},
    ],
)
def test_chats_and_spans_become_a_question_and_an_answer(tmp_path, row):
    assert [(case["input"], case["answer"]) for case in drawn(tmp_path, [row])] == [("退款吗", "可以")]


def test_a_span_keeps_its_time_conversation_and_earlier_turns(tmp_path):
    talk = json.dumps([parts("user", "hi"), parts("assistant", "hello"), parts("user", "and that?")])
    [case] = drawn(tmp_path, [otlp(GEN_AI | {"gen_ai.input.messages": talk, "gen_ai.conversation.id": "c"})])
    assert (case["id"], case["conversation_id"], case["latency_ms"]) == ("s1", "c", 1500)
    assert (case["created_at"], case["input"]) == ("2026-03-01T08:00:00+00:00", "and that?")
    assert [turn["content"] for turn in case["earlier_turns"]] == ["hi", "hello"]


KEYS = "messages request response choices role content parts attributes spans events key value input time spanId"
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "gen_ai.input.messages", "[{", "2026-03-01"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=4))
def test_any_row_is_read_or_refused(tmp_path, row):
    try:
        assert len(drawn(tmp_path, [row])) == 1
    except InputError as error:
        assert error.path


def test_columns_can_be_named_and_nested(tmp_path):
    [case] = drawn(tmp_path, [{"Q": "hi", "meta": {"who": "u1"}}], columns={"input": "Q", "user": "meta.who"})
    assert (case["input"], case["user"]) == ("hi", "u1")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (traffic(5), ["--by", "custmer"], "Did you mean 'customer'"),
        ([{"text": "hi"}], [], "No row holds a question. The columns are: text"),
        ([{"input": "a"}, {"input": "b", "date": "01/02/2026"}], [], "log.jsonl:2: Column 'created_at'"),
        (traffic(5), ["--pattern", "order=("], "pattern 'order' is not valid"),
    ],
)
def test_mistakes_are_named(tmp_path, cli, rows, options, message):
    outcome = cli("data", "sample", write_rows(tmp_path / "log.jsonl", rows), "-o", tmp_path / "out.csv", *options)
    assert (outcome.code, message in outcome.err, (tmp_path / "out.csv").exists()) == (2, True, False)


def test_a_sample_is_redacted_unless_told_otherwise(tmp_path):
    rows = [{"input": "我是 a@example.com"}]
    assert drawn(tmp_path, rows)[0]["input"] == "我是 [EMAIL_1]"
    assert drawn(tmp_path, rows, redact=False)[0]["input"] == "我是 a@example.com"


def test_redaction_reaches_every_cell_with_one_placeholder_for_each_value(tmp_path, cli):
    rows = [
        {"input": "138-1234-5678 或 13900000000，单号 SO-991，4980 元，2026-03-01", "mobile": 13812345678},
        {"answer": json.dumps({"answer": "打\n+86 13812345678"}), "tools": [{"api_key": "abc"}], "price": 13812345678},
    ]
    source = write_rows(tmp_path / "in.jsonl", rows)
    outcome = cli("data", "redact", source, "-o", tmp_path / "out.jsonl", "--pattern", r"order=SO-\d+")
    assert "cannot find names" in outcome.out
    assert read_rows(tmp_path / "out.jsonl") == [
        {"input": "[PHONE_1] 或 [PHONE_2]，单号 [ORDER_1]，4980 元，2026-03-01", "mobile": "[PHONE_1]"},
        {"answer": '{"answer":"打\\n[PHONE_1]"}', "tools": [{"api_key": "[KEY_1]"}], "price": 13812345678},
    ]
    assert cli("data", "redact", source, "-o", source).code == 2


def test_a_key_makes_placeholders_agree_between_files(tmp_path, monkeypatch):
    def last(key, *texts):
        monkeypatch.setenv("ASSAY_REDACT_KEY", key)
        (tmp_path / "out.jsonl").unlink(missing_ok=True)
        redact(write_rows(tmp_path / "in.jsonl", [{"input": text} for text in texts]), tmp_path / "out.jsonl")
        return read_rows(tmp_path / "out.jsonl")[-1]["input"]

    assert last("one", "A@example.com") == last("one", "b@example.com", "a@example.com") != last("two", "a@example.com")


def test_without_a_key_the_ids_of_two_files_never_join_wrongly(tmp_path):
    for name in "ab":
        redact(write_rows(tmp_path / "in.jsonl", [{"id": f"{name}@example.com"}]), tmp_path / f"{name}.jsonl")
    assert read_rows(tmp_path / "a.jsonl") != read_rows(tmp_path / "b.jsonl")


def test_credentials_are_redacted_wherever_a_log_keeps_them(tmp_path):
    row = {
        "input": "I sent Authorization: Basic hushAAAA\nand Cookie: sid=hush",
        "token": "hush",
        "sessionToken": "hush",
        "headers": {"Authorization": "Basic hush", "Set-Cookie": "sid=hush", "X-Api-Key": "hush", "Accept": "*/*"},
        "cookies": {"sid": "hush"},
        "sent": [{"name": "Cookie", "value": "hush"}],
        "usage": {"max_token": 50, "total_tokens": 9},
    }
    write_rows(tmp_path / "log.jsonl", [row])
    redact(tmp_path / "log.jsonl", tmp_path / "out.jsonl")
    [kept] = read_rows(tmp_path / "out.jsonl")
    assert ("hush" in json.dumps(kept), kept["usage"], kept["headers"]["Accept"]) == (False, row["usage"], "*/*")
