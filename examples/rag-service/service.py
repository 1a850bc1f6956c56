"""A small RAG service that streams its answers. /v2 is /v1 on a rebuilt index, which has the planted fault."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LINES = Path(__file__).with_name("evidence.jsonl").read_text(encoding="utf-8").splitlines()
HANDBOOKS = [json.loads(line) for line in LINES]
INDEXES = {
    "/v1/ask": [passage for passage in HANDBOOKS if passage["source"] == "handbook-2026"],
    # The rebuild took in the withdrawn handbook too.
    "/v2/ask": HANDBOOKS,
}


def terms(text):
    return set(re.findall(r"[a-z]+|[\u4e00-\u9fff]", text.lower()))


def retrieve(question, index):
    asked = terms(question)
    return max(index, key=lambda passage: len(asked & terms(passage["text"])))


def generate(passage):
    """Stands in for a model: it repeats the passage and cites it."""
    return re.findall(r"\S+\s*", f"{passage['text']} [{passage['id']}]")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["question"]
        if self.path not in INDEXES:
            return self.send_error(404)
        passage = retrieve(question, INDEXES[self.path])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in ({"sources": [passage]}, *({"token": token} for token in generate(passage))):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")
        return None

    def log_message(self, *details):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1])), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
