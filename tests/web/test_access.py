"""Who may do what."""

import base64
import json
import re
import socket

import pytest
from fastapi.testclient import TestClient
from support.web import Person, sign_in

from assay.server.app import page_routers
from assay.store import activity
from assay.store.users import Role, add_user

PUBLIC = {"GET /login", "POST /login", "GET /language/{language}", "GET /static/{name}"}
READERS, LABELLERS = "viewer approver", "labeller arbitrator approver"
ADMITTED = {
    "viewer labeller arbitrator approver ci": "GET /, POST /logout",
    READERS: "GET /runs, GET /runs/{run_id}, GET /runs/{run_id}/report, GET /runs/{run_id}/folder, GET /trends, "
    "GET /compare, GET /runs/{run_id}/regressions, GET /judges, GET /judges/calibration, "
    "GET /judges/tuning/{address}",
    "approver": "POST /runs/{run_id}/queue, POST /runs/{run_id}/decide, "
    "POST /runs/{run_id}/explanations, POST /runs/{run_id}/tasks, POST /tasks, POST /judges/calibrate, "
    "GET /judges/gold, POST /judges/tune, POST /tasks/{task_id}/name, POST /tasks/{task_id}/state",
    f"{READERS} {LABELLERS}": "GET /tasks, GET /tasks/{task_id}",
    LABELLERS: "GET /tasks/{task_id}/label, POST /tasks/{task_id}/answers/{ticket}, POST /tasks/{task_id}/correct, "
    "POST /tasks/{task_id}/relabel, GET /tasks/{task_id}/sheet.{kind}, POST /tasks/{task_id}/sheet",
    "arbitrator": "GET /tasks/{task_id}/arbitrate, GET /tasks/{task_id}/disputes.{kind}",
    "arbitrator approver": "POST /tasks/{task_id}/tags",
    f"{READERS} arbitrator": "GET /tasks/{task_id}/results",
    "": "GET /users, POST /users, POST /users/tokens, POST /users/revoke, GET /audit",
}
ROUTES = {route: {*roles.split(), "admin"} for roles, routes in ADMITTED.items() for route in routes.split(", ")}


def send(client, route, **fields):
    method, path = re.sub(r"\{\w+\}", "x", route).split()
    return client.request(method, path, data=fields or None, follow_redirects=False)


def test_the_table_above_names_every_route():
    routes = [route for router in page_routers() for route in router.routes]
    assert {f"{method} {route.path}" for route in routes for method in route.methods} == PUBLIC | ROUTES.keys()


def test_every_route_admits_its_roles_and_no_other(open_app):
    app = open_app()
    for role in Role:
        person = sign_in(app, role, role)
        for route in sorted(ROUTES, key=lambda route: route == "POST /logout"):
            status = send(person.client, route, csrf=person.csrf).status_code
            assert status < 500, (role, route)
            assert (status not in (401, 403)) == (role in ROUTES[route]), (role, route, status)


def test_every_route_refuses_a_stranger_and_a_bearer_token(open_app):
    app = open_app()
    token = add_user(app.state.site.store, "ada", ["admin"], "test")
    client = TestClient(app, base_url="http://127.0.0.1", headers={"Authorization": f"Bearer {token}"})
    assert {send(client, route).status_code for route in ROUTES} == {401}


def test_every_form_needs_its_own_sessions_csrf_token(open_app):
    app = open_app()
    admin, other = sign_in(app, "ada", "admin"), sign_in(app, "other", "admin")
    for fields in ({}, {"csrf": other.csrf}, {"csrf": "令牌"}):
        assert {send(admin.client, route, **fields).status_code for route in ROUTES if "POST" in route} == {403}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1"}, 200),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "elsewhere.example"}, 400),
        ({"Host": "127.0.0.1.elsewhere.example:8765"}, 400),
        ({"Content-Length": str(33 * 2**20)}, 413),
    ],
)
def test_where_a_form_may_come_from(open_app, headers, status):
    admin = sign_in(open_app(), "ada", "admin")
    form = {"csrf": admin.csrf, "name": "new", "role": "viewer"}
    assert admin.client.post("/users", data=form, headers=headers).status_code == status


def test_the_startup_token_signs_in_an_admin_until_the_server_stops(open_app):
    owner = Person(TestClient(open_app(startup_token="one"), base_url="http://127.0.0.1"), "one")
    assert owner.get("/users").status_code == 200
    for token in ("two", None):
        later = TestClient(open_app(startup_token=token), base_url="http://127.0.0.1", cookies=owner.client.cookies)
        assert later.get("/users").status_code == 401
        assert later.get("/login", params={"token": "one"}).status_code == 401


def test_wrong_tokens_leave_no_record_and_lock_nobody_out(open_app):
    app = open_app()
    token = add_user(app.state.site.store, "ada", ["viewer"], "test")
    assert len(base64.urlsafe_b64decode(token.removeprefix("assay_") + "=")) * 8 == 256
    client, logged = TestClient(app, base_url="http://127.0.0.1"), activity.entries(app.state.site.store)
    assert {client.post("/login", data={"token": token[:-cut]}).status_code for cut in range(1, 21)} == {401}
    assert activity.entries(app.state.site.store) == logged
    assert client.post("/login", data={"token": token}).url.path == "/runs"


def test_tokens_are_hashed_and_revoking_one_ends_its_session(open_app, tmp_path, cli, location):
    token = cli("users", "add", "小王", "--role", "viewer", "--store", location).out.strip()
    person = Person(TestClient(open_app(location), base_url="http://127.0.0.1"), token)
    assert person.get("/runs").status_code == 200
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("store.db*"))
    assert not any(secret.encode() in stored for secret in (token, *person.client.cookies.values()))
    cli("users", "add", "小王", "--role", "labeller", "--replace", "--store", location)
    assert person.get("/runs").status_code == 403
    assert "labeller" in cli("users", "list", "--store", location).out
    assert cli("users", "revoke", "小王", "--store", location).out == "Tokens revoked: 2\n"
    assert person.get("/tasks").status_code == 401
    actions = [entry["action"] for entry in json.loads(cli("users", "log", "--json", "--store", location).out)]
    issue = ["user.set", "token.issue"]
    assert actions[::-1] == [*issue, "session.start", *issue, "token.revoke", "token.revoke"]


def test_an_admin_invites_and_revokes_in_the_browser(open_app):
    app = open_app()
    admin = sign_in(app, "ada", "admin")
    page = admin.post("/users", name="bo", role=["labeller", "viewer"]).text
    guest = TestClient(app, base_url="http://127.0.0.1")
    assert guest.get(re.search(r'id="link" readonly value="([^"]+)"', page)[1]).url.path == "/runs"
    admin.post("/users/revoke", token_id=re.findall(r'name="token_id" value="(\w+)"', page)[-1])
    assert guest.get("/runs").status_code == 401
    assert "revoked the token" in admin.get("/audit").text


@pytest.mark.parametrize(
    "target", ["//elsewhere.example", "https://elsewhere.example", "/\\a.example", "/\t/a.example"]
)
def test_a_redirect_stays_on_the_site(open_app, target):
    client = TestClient(open_app(), base_url="http://127.0.0.1", follow_redirects=False)
    assert client.get("/language/zh", params={"next": target}).headers["location"] == "/"


def test_pages_have_a_strict_policy_and_speak_the_readers_language(open_app):
    client = TestClient(open_app(), base_url="http://127.0.0.1", headers={"Accept-Language": "zh-CN,zh;q=0.9"})
    page = client.get("/runs")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert "登录" in page.text
    assert "Sign in" in client.get("/language/en").text


def test_a_port_in_use_is_named_in_the_users_language(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", "--port", taken.getsockname()[1], "--store", tmp_path / "store.db", "--lang", "zh")
    assert (outcome.code, "已被另一个程序占用" in outcome.err) == (2, True)


def test_a_shared_server_needs_a_user_first(cli, tmp_path):
    outcome = cli("serve", "--allow-host", "assay.example", "--store", tmp_path / "store.db")
    assert (outcome.code, "assay users add" in outcome.err) == (2, True)
