"""The cost cap holds for each vendor's form of usage, and stops a run whose usage it cannot read."""

import pytest
from support.live import live_suite

from assay.records.rows import Usage
from assay.targets.replies import ReplyReader

GEMINI = {"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 5, "cachedContentTokenCount": 40}
LITELLM = {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_input_tokens": 40}
BEDROCK = {"inputTokens": 50, "outputTokens": 10, "cacheReadInputTokens": 40, "cacheWriteInputTokens": 10}


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"usage": BEDROCK}, Usage(100, 10, 40, None, 10)),
        ({"usage": BEDROCK | {"totalTokens": 110}}, Usage(100, 10, 40, None, 10)),
        ({"usage": LITELLM | {"prompt_tokens_details": {"cached_tokens": 40}}}, Usage(100, 10, 40)),
        ({"usageMetadata": GEMINI}, Usage(100, 15, 40, 5)),
        ({"usage": GEMINI | {"toolUsePromptTokenCount": 7, "totalTokenCount": 122}}, Usage(107, 15, 40, 5)),
        ({"usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 10}}, Usage(100, 10, 40)),
        ({"metadata": {"usage": {"prompt_tokens": 100, "completion_tokens": 10}}}, Usage(100, 10)),
        ({"prompt_eval_count": 100, "eval_count": 10}, Usage(100, 10)),
    ],
)
def test_each_vendors_counts(said, expected):
    assert ReplyReader({}).read({"answer": "ok", **said}, "").usage == expected


PRICE = {"price": {"input": 1, "output": 1}}
MAPPED = {"response": {"usage": "{input_tokens: usage.sent, output_tokens: usage.written}"}}


@pytest.mark.parametrize(
    ("said", "keys", "calls", "code", "message"),
    [
        ({"usage": {"inputTokens": 10**6, "outputTokens": 0}}, PRICE, 3, 4, "cost cap of 3"),
        ({"usageMetadata": {"promptTokenCount": 10**6, "candidatesTokenCount": 0}}, PRICE, 3, 4, "cost cap of 3"),
        ({"usage": {"sent": 10**6, "written": 0}}, PRICE, 1, 2, "cannot hold"),
        ({"usage": {"sent": 10**6, "written": 0}}, PRICE | MAPPED, 3, 4, "cost cap of 3"),
        ({"cost": 1}, {"response": {"cost": "cost"}}, 0, 2, "needs a 'price'"),
    ],
)
def test_the_cap_is_never_passed_in_silence(cli, tmp_path, said, keys, calls, code, message):
    log = tmp_path / "calls"
    log.touch()
    source = f"def answer(question):\n    with open({str(log)!r}, 'a') as log:\n        log.write('x')\n"
    source += f"    return {dict(said, answer='ok')!r}\n"
    cases = [{"input": f"q{number}"} for number in range(10)]
    live_suite(tmp_path, {"python": "bot.py:answer", **keys}, cases, files={"bot.py": source})
    done = cli("run", tmp_path, "--max-cost", "3")
    assert (len(log.read_text()), done.code) == (calls, code) and message in done.err
