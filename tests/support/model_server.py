"""A scripted model API on loopback."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    def section(self, name):
        return section(self.prompt, name)


@dataclass
class Http:
    """A whole response, for when the text of a completion is not enough."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def section(prompt, name):
    found = re.search(rf"<<<{name} (\w+)>>>\n(.*?)\n<<<end \1>>>", prompt, re.S)
    return found and found[2]


def completion(text, finish="stop", model="judge-1", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return Http(200, {"id": "reply-1", "model": model, "choices": [choice], "usage": usage})


def verdict(label, **fields):
    return json.dumps({"reason": "because", **fields, "label": label}, ensure_ascii=False)


def word_judge(call):
    """Passes an answer unless it says 'bad', and prefers the answer that does not."""
    if (answer := call.section("answer")) is not None:
        return verdict("fail" if "bad" in answer else "pass")
    first, second = ("bad" in call.section(name) for name in ("first", "second"))
    return verdict("tie" if first == second else "second" if first else "first")


class ModelServer(ThreadingHTTPServer):
    """Set `respond` to a function from a Call to a reply's text or an Http. `calls` records what came in."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond, self.calls = word_judge, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, **keys):
        return {"provider": "openai", "name": "judge-1", "base_url": self.url, **keys}

    def judge(self, kind="pointwise", rubric=None, **model):
        return {"kind": kind, "rubric": rubric or {"criterion": "The answer is good."}, "model": self.model(**model)}

    def handle_error(self, request, address):
        pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.calls.append(call)
        reply = self.server.respond(call)
        reply = reply if isinstance(reply, Http) else completion(reply)
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(content), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *details):
        pass
