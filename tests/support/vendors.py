"""One loopback stand-in for every vendor's model API and for the clouds' token endpoints."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler

import assay
from support.files import results_of, write_suite
from support.live import live_suite, predictions
from support.model_server import Call, Http, ModelServer, verdict

ORDER = {"order": 7}
REFUND = {
    "name": "refund",
    "description": "Refund an order.",
    "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}},
}
THOUGHT = verdict("fail")
"""Every reply reasons towards the opposite verdict, which must never be read."""


# Each reply bills 1,000 input tokens, of which 600 were read from the cache, and 50 output tokens with reasoning.
def chat(text, finish="stop", tool=False):
    message = {"role": "assistant", "content": text, "reasoning": THOUGHT}
    if tool:
        function = {"name": "refund", "arguments": json.dumps(ORDER)}
        message["tool_calls"], finish = [{"id": "c1", "type": "function", "function": function}], "tool_calls"
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
    usage["prompt_tokens_details"] = {"cached_tokens": 600, "cache_write_tokens": 200}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    return {"id": "r1", "object": "chat.completion", "created": 1, "model": "m-1", "choices": choices, "usage": usage}


def responses(text, finish=None, tool=False):
    def message(words, phase):
        content = [{"type": "output_text", "text": words, "annotations": []}]
        fields = {"id": phase, "role": "assistant", "status": "completed", "phase": phase}
        return {"type": "message", "content": content, **fields}

    output = [{"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": THOUGHT}]}]
    output += [message(THOUGHT, "commentary"), message(text, "final_answer")]
    if tool:
        output.append({"type": "function_call", "call_id": "c1", "name": "refund", "arguments": json.dumps(ORDER)})
    return {
        "id": "r1",
        "object": "response",
        "created_at": 1,
        "model": "m-1",
        "output": output,
        "error": None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "incomplete" if finish else "completed",
        "incomplete_details": finish and {"reason": finish},
        "usage": {
            "input_tokens": 1000,
            "output_tokens": 50,
            "total_tokens": 1050,
            "input_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 200},
            "output_tokens_details": {"reasoning_tokens": 30},
        },
    }


def messages(text, finish="end_turn", tool=False):
    content = [{"type": "thinking", "thinking": THOUGHT, "signature": "s"}, {"type": "text", "text": text}]
    if tool:
        content, finish = [*content, {"type": "tool_use", "id": "c1", "name": "refund", "input": ORDER}], "tool_use"
    usage = {"input_tokens": 200, "output_tokens": 50, "cache_read_input_tokens": 600}
    usage["cache_creation_input_tokens"] = 200
    fields = {"id": "r1", "type": "message", "role": "assistant", "model": "m-1"}
    return {"content": content, "stop_reason": finish, "usage": usage, **fields}


def gemini(text, finish="STOP", tool=False):
    parts = [{"text": THOUGHT, "thought": True}, {"text": text}]
    if tool:
        parts.append({"functionCall": {"name": "refund", "args": ORDER}})
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "totalTokenCount": 1050}
    usage |= {"candidatesTokenCount": 20, "thoughtsTokenCount": 30}
    candidates = [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]
    return {"candidates": candidates, "usageMetadata": usage, "modelVersion": "m-1", "responseId": "r1"}


def converse(text, finish="end_turn", tool=False):
    content = [{"reasoningContent": {"reasoningText": {"text": THOUGHT}}}, {"text": text}]
    if tool:
        content, finish = [*content, {"toolUse": {"toolUseId": "c1", "name": "refund", "input": ORDER}}], "tool_use"
    usage = {"inputTokens": 200, "outputTokens": 50, "totalTokens": 1050}
    usage |= {"cacheReadInputTokens": 600, "cacheWriteInputTokens": 200}
    output = {"message": {"role": "assistant", "content": content}}
    return {"output": output, "stopReason": finish, "usage": usage, "metrics": {"latencyMs": 1}}


_BY_ENDING = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":rawPredict": messages,
    ":generateContent": gemini,
    "/converse": converse,
}


def reply_to(call, text=None, **how):
    """Answer in the form of the API that was called: with a call if there are tools, and by default with a pass."""
    [form] = (form for ending, form in _BY_ENDING.items() if call.path.partition("?")[0].endswith(ending))
    return Http(200, form(text or verdict("pass"), tool=bool(call.body.keys() & {"tools", "toolConfig"}), **how))


@dataclass
class RawCall(Call):
    raw: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/token"):
            reply = self.server.token()
        else:
            call = RawCall(
                self.path, {name.lower(): value for name, value in self.headers.items()}, json.loads(raw), raw
            )
            self.server.calls.append(call)
            reply = self.server.respond(call)
        content = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Length": len(content),
            "Content-Type": "application/json",
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *details):
        pass


class Vendors(ModelServer):
    """`lifetimes` holds the seconds that each next token lasts. Once it is empty, tokens are refused."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.respond = _Handler, reply_to
        self.root = self.url.removesuffix("/v1")
        self.lifetimes, self.tokens = [3600] * 9, []

    def token(self):
        if not self.lifetimes:
            return Http(400, {"error": "invalid_grant"})
        seconds, token = self.lifetimes.pop(0), f"short-lived-{len(self.tokens)}-of-{self.server_port}"
        self.tokens.append(token)
        end = int(time.time() + seconds)
        oauth = {"access_token": token, "token_type": "Bearer", "expires_in": seconds, "expires_on": str(end)}
        aws = {"AccessKeyId": "role", "SecretAccessKey": "role-secret", "Token": token}
        return Http(200, {**oauth, **aws, "Expiration": datetime.fromtimestamp(end, UTC).isoformat()})

    def settings(self, provider, name, **keys):
        """Return a model's settings, with this server as its address."""
        address = self.url if provider in ("openai", "openrouter") else self.root
        return {"provider": provider, "name": name, "base_url": address, **keys}


def judged_suite(folder, model, answers=("fine",), **keys):
    judges = {"j": {"rubric": {"criterion": "The answer is good."}, "model": model}}
    return write_suite(folder, {"m": {"judge": "j", "min": 0.5}}, list(answers), judges=judges, concurrency=1, **keys)


def judged(folder, model, answers=("fine",)):
    """Judge the answers with this model, and return their results."""
    return results_of(assay.run(judged_suite(folder, model, answers)), "m")


def outcomes(folder, model, answers=("fine",)):
    return [result.get("unknown", result.get("score")) for result in judged(folder, model, answers)]


def with_tool(folder, model, tool=None):
    """Ask this model, as a product with one tool, and return its prediction."""
    target = {"model": model, "system": "Be brief.", "tools": [tool or {"type": "function", "function": REFUND}]}
    [row] = predictions(live_suite(folder, target))
    return row
