"""A stand-in for the parts of GitHub's and GitLab's REST APIs that Assay uses, with their documented limits."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "forge-secret-7c4a8d09ca37"
OURS = {"id": 41, "type": "Bot"}
_GITHUB_STATES = ("error", "failure", "pending", "success")
_GITLAB_STATES = ("pending", "running", "success", "failed", "canceled", "skipped")


class ForgeServer(ThreadingHTTPServer):
    """One repository, acme/bot. Put (status, body) pairs in `faults` to answer the next calls with them."""

    def __init__(self, kind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kind, self.url = kind, f"http://127.0.0.1:{self.server_port}"
        self.heads, self.closed, self.statuses, self.comments, self.faults = {}, set(), [], [], []
        self.pipeline, self.merged_results, self.personal_token = 900, False, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def spec(self):
        return {self.kind: {"repository" if self.kind == "github" else "project": "acme/bot", "api_url": self.url}}

    def status(self, commit, name="assay/bot"):
        named = (found for found in reversed(self.statuses) if found.get("context", found.get("name")) == name)
        return next((found for found in named if found["sha"] == commit), {})

    def state(self, commit, name="assay/bot"):
        return self.status(commit, name).get("state")

    def add_comment(self, number, text, user):
        self.comments.append(
            {"id": len(self.comments) + 1, "on": int(number), "body": text, "user": user, "author": user}
        )
        return 201, self.comments[-1]

    def edit_comment(self, comment, text):
        self.comments[int(comment) - 1]["body"] = text
        return 200, self.comments[int(comment) - 1]

    def page(self, number, query):
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        comments = [comment for comment in self.comments if comment["on"] == int(number)]
        return 200, comments[:: 1 if self.kind == "github" else -1][(page - 1) * size : page * size]

    def github(self, method, parts, query, body):
        match method, parts:
            case "GET", ["user"]:
                return (
                    (200, OURS) if self.personal_token else (403, {"message": "Resource not accessible by integration"})
                )
            case "GET", ["repos", "acme", "bot", "pulls", number] if int(number) in self.heads:
                state = "closed" if int(number) in self.closed else "open"
                return 200, {"number": int(number), "state": state, "head": {"sha": self.heads[int(number)]}}
            case "POST", ["repos", "acme", "bot", "statuses", sha]:
                text = body.get("description", "")
                if body["state"] not in _GITHUB_STATES or len(text) > 140 or re.search("[\U00010000-\U0010ffff]", text):
                    return 422, {"message": "Validation Failed"}
                self.statuses.append(body | {"sha": sha})
                return 201, body
            case _ if len(body.get("body", "")) > 65536:
                return 422, {"message": "Validation Failed"}
            case "GET", ["repos", "acme", "bot", "issues", number, "comments"]:
                return self.page(number, query)
            case "POST", ["repos", "acme", "bot", "issues", number, "comments"]:
                return self.add_comment(number, body["body"], OURS)
            case "PATCH", ["repos", "acme", "bot", "issues", "comments", comment]:
                return self.edit_comment(comment, body["body"])
        return 404, {"message": "Not Found"}

    def gitlab(self, method, parts, query, body):
        match method, parts:
            case "GET", ["user"]:
                return 200, OURS
            case "GET", ["projects", "acme%2Fbot", "merge_requests", number] if int(number) in self.heads:
                head, state = self.heads[int(number)], "merged" if int(number) in self.closed else "opened"
                pipeline = {"id": self.pipeline, "sha": "9" * 40 if self.merged_results else head}
                return 200, {"iid": int(number), "state": state, "sha": head, "head_pipeline": pipeline}
            case "POST", ["projects", "acme%2Fbot", "statuses", sha]:
                if body["state"] not in _GITLAB_STATES or max(len(str(value)) for value in body.values()) > 255:
                    return 400, {"message": "invalid"}
                last = self.status(sha, body["name"])
                if body["state"] == last.get("state") == "pending" and body.get("pipeline_id") == last.get(
                    "pipeline_id"
                ):
                    return 400, {"message": "Cannot transition status via :enqueue from :pending"}
                self.statuses.append(body | {"sha": sha})
                return 201, body
            case "GET", ["projects", "acme%2Fbot", "merge_requests", number, "notes"]:
                return self.page(number, query)
            case "POST", ["projects", "acme%2Fbot", "merge_requests", number, "notes"]:
                return self.add_comment(number, body["body"], OURS)
            case "PUT", ["projects", "acme%2Fbot", "merge_requests", _, "notes", comment]:
                return self.edit_comment(comment, body["body"])
        return 404, {"message": "404 Not Found"}

    def handle_error(self, request, address):
        pass


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        forge, address = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, reply = 401, {"message": f"Bad credentials: {self.headers['Authorization']}"}
        elif forge.faults:
            status, reply = forge.faults.pop(0)
        else:
            parts, query = address.path.split("/")[1:], dict(parse_qsl(address.query))
            status, reply = getattr(forge, forge.kind)(self.command, parts, query, body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = answer  # noqa: N815

    def log_message(self, *details):
        pass
