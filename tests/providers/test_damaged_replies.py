"""A model's damaged reply is read or refused, and never raises anything that would end the run."""

import json
import random
from contextlib import suppress

import pytest
from support.damage import with_one_fault

from assay.providers import open_provider, responses
from assay.providers.base import ModelSpec
from assay.providers.chat import UNDECODABLE
from assay.providers.transport import Response

THOUGHT = {"type": "thinking", "thinking": "Hmm."}
BODIES = {
    "responses": {
        "status": "completed",
        "output": [
            {"type": "reasoning", "summary": [{"text": "Hmm."}]},
            {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]},
            {"type": "function_call", "name": "find", "arguments": "{}"},
        ],
        "usage": {"input_tokens": 1, "input_tokens_details": {"cached_tokens": 1}},
    },
    "gemini": {
        "candidates": [
            {"content": {"parts": [{"text": "Yes."}, {"functionCall": {"name": "find"}}]}, "finishReason": "STOP"}
        ],
        "usageMetadata": {"promptTokenCount": 1, "thoughtsTokenCount": 1},
    },
    "bedrock": {
        "output": {"message": {"content": [{"text": "Yes."}, {"toolUse": {"name": "find", "input": {}}}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 1, "cacheReadInputTokens": 1},
    },
    "anthropic": {
        "content": [THOUGHT, {"type": "text", "text": "Yes."}, {"type": "tool_use", "name": "find", "input": {}}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1, "cache_read_input_tokens": 1},
    },
    "openrouter": {
        "choices": [{"finish_reason": "stop", "message": {"content": [THOUGHT, {"type": "text", "text": "Yes."}]}}],
        "usage": {"prompt_tokens": 1, "cost": 0.1},
    },
}


@pytest.mark.parametrize("kind", BODIES)
def test_a_damaged_reply_is_read_or_refused(tmp_path, kind):
    spec = ModelSpec(provider=kind, name="m", region="us-east-1" if kind == "bedrock" else None)
    reader = responses if kind == "responses" else open_provider(spec, tmp_path)
    chance, texts = random.Random(kind), set()
    for _ in range(300):
        response = Response(200, {}, json.dumps(with_one_fault(BODIES[kind], chance)).encode(), 1)
        with suppress(*UNDECODABLE):
            texts.add(reader.read(response).text)
            reader.tool_calls(response)
    assert "Yes." in texts
    assert not any("Hmm." in text for text in texts)
