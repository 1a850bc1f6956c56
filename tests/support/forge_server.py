"""Stand-ins for the parts of GitHub's and GitLab's REST APIs that Assay uses, at a company server's address.

GitHub follows its REST docs and the refusals that its users report. GitLab follows its source:
CreateCommitStatusService, the state machine of CommitStatus, and API::Notes.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "forge-secret-7c4a8d09ca37"
OURS = {"id": 41, "type": "Bot"}
PROJECT, PIPELINE = 3, 900


class _Forge(ThreadingHTTPServer):
    """One repository, acme/bot. Put (status, body, headers) in `faults` to answer the next calls with them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        self.heads, self.closed, self.statuses, self.comments, self.faults = {}, set(), [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def status(self, commit, name="assay/bot"):
        named = (found for found in reversed(self.statuses) if found.get("context", found.get("name")) == name)
        return next((found for found in named if found["sha"] == commit), {})

    def state(self, commit, name="assay/bot"):
        """GitLab's two unfinished states are one here, since both hold a merge."""
        state = self.status(commit, name).get("state")
        return "pending" if state == "running" else state

    def add_comment(self, number, text, user, readable=True):
        comment = {"id": len(self.comments) + 1, "on": int(number), "body": text, "readable": readable}
        self.comments.append(comment | {"user": user, "author": user})
        return 201, self.comments[-1], {}

    def edit_comment(self, comment, text):
        self.comments[int(comment) - 1]["body"] = text
        return 200, self.comments[int(comment) - 1], {}

    def page(self, comments, number, query):
        size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
        rest = [comment for comment in comments if comment["on"] == int(number)][(page - 1) * size :]
        links = {"first": 1} | ({"next": page + 1} if len(rest) > size else {})
        link = ", ".join(f'<{self.url}/?page={target}>; rel="{name}"' for name, target in links.items())
        return 200, [comment for comment in rest[:size] if comment["readable"]], {"Link": link}

    def handle_error(self, request, address):
        pass


class GitHubServer(_Forge):
    kind, prefix = "github", "/api/v3"
    personal_token = False

    def spec(self):
        return {"github": {"repository": "acme/bot", "api_url": self.url}}

    def answer(self, method, parts, query, body):
        match method, parts:
            case "GET", ["user"] if self.personal_token:
                return 200, OURS, {}
            case "GET", ["user"]:
                return 403, {"message": "Resource not accessible by integration"}, {}
            case "GET", ["repos", "acme", "bot", "pulls", number] if int(number) in self.heads:
                state = "closed" if int(number) in self.closed else "open"
                return 200, {"number": int(number), "state": state, "head": {"sha": self.heads[int(number)]}}, {}
            case "POST", ["repos", "acme", "bot", "statuses", sha]:
                known = body["state"] in ("error", "failure", "pending", "success")
                if not (known and re.fullmatch("[^\U00010000-\U0010ffff]{0,140}", body.get("description", ""))):
                    return 422, {"message": "Validation Failed"}, {}
                self.statuses.append(body | {"sha": sha})
                return 201, body, {}
            case _ if len(body.get("body", "")) > 65536:
                return 422, {"message": "Validation Failed"}, {}
            case "GET", ["repos", "acme", "bot", "issues", number, "comments"]:
                return self.page(self.comments, number, query)
            case "POST", ["repos", "acme", "bot", "issues", number, "comments"]:
                return self.add_comment(number, body["body"], OURS)
            case "PATCH", ["repos", "acme", "bot", "issues", "comments", comment]:
                return self.edit_comment(comment, body["body"])
        return 404, {"message": "Not Found"}, {}


class GitLabServer(_Forge):
    """Each merge request's pipeline runs on its head, in this project, unless `pipeline` is given other fields."""

    kind, prefix = "gitlab", "/api/v4"
    pipeline = {}

    def spec(self):
        return {"gitlab": {"project": "acme/bot", "api_url": self.url}}

    def answer(self, method, parts, query, body):
        if parts == ["user"]:
            return 200, OURS, {}
        match method, parts[2:] if parts[:2] in (["projects", "acme%2Fbot"], ["projects", str(PROJECT)]) else None:
            case "GET", ["merge_requests", number] if int(number) in self.heads:
                head, state = self.heads[int(number)], "merged" if int(number) in self.closed else "opened"
                return 200, {"project_id": PROJECT, "state": state, "sha": head, "head_pipeline": self._on(head)}, {}
            case "POST", ["statuses", sha]:
                return self._set_status(sha, body)
            case "GET", ["merge_requests", number, "notes"]:
                return self.page(reversed(self.comments), number, query)
            case "POST", ["merge_requests", number, "notes"]:
                return self.add_comment(number, body["body"], OURS)
            case "PUT", ["merge_requests", _, "notes", comment]:
                return self.edit_comment(comment, body["body"])
        return 404, {"message": "404 Not Found"}, {}

    def _on(self, head):
        return {"id": PIPELINE, "project_id": PROJECT, "sha": head} | self.pipeline

    def _set_status(self, sha, body):
        known = body["state"] in ("pending", "running", "success", "failed", "canceled", "skipped")
        if not known or max(len(str(value)) for value in body.values()) > 255:
            return 400, {"message": "invalid"}, {}
        named = {"id": body.get("pipeline_id"), "project_id": PROJECT, "sha": sha}
        if "pipeline_id" in body and named not in map(self._on, self.heads.values()):
            return 404, {"message": "404 Pipeline for pipeline_id, sha and ref Not Found"}, {}
        was = self.status(sha, body["name"]).get("state")
        if (was, body["state"]) in [("pending", "pending"), ("running", "pending"), ("running", "running")]:
            event = "enqueue" if body["state"] == "pending" else "run"
            return 400, {"message": f"Cannot transition status via :{event} from :{was}"}, {}
        self.statuses.append(body | {"sha": sha})
        return 201, body, {}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        forge, address = self.server, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, reply, headers = 401, {"message": f"Bad credentials: {self.headers['Authorization']}"}, {}
        elif forge.faults:
            status, reply, headers = forge.faults.pop(0)
        else:
            parts = address.path.partition(f"{forge.prefix}/")[2].split("/")
            status, reply, headers = forge.answer(self.command, parts, dict(parse_qsl(address.query)), body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = answer  # noqa: N815

    def log_message(self, *details):
        pass
