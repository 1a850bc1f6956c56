"""The daily paths in a real browser: on a phone in Chinese, and on PostgreSQL behind nginx with HTTPS."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support.files import write_suite
from support.postgres import free_port
from support.web import judged_suite, numbered, serving

import assay
from assay.store import Store
from assay.store.users import add_user

pytestmark = pytest.mark.tier2

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        location / {{
            proxy_pass http://127.0.0.1:{behind};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            client_max_body_size 32m;
        }}
    }}
}}
"""


@contextmanager
def nginx(folder, behind):
    """A proxy on loopback with a certificate of its own. Yields its port."""
    folder.mkdir()
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, behind=behind))
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=assay.localhost -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def new_page(browser, faults, **options):
    page = browser.new_context(**options).new_page()
    page.set_default_timeout(15_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    return page


def test_a_shared_link_leads_through_sign_in_to_a_case_and_on_to_a_pass(tmp_path, browser, postgres):
    folder, faults = tmp_path / "suite", []
    old, new = (
        assay.run(
            judged_suite(folder, answers, metric={"min": 0.7, "basis": "observed"}), store=postgres, commit=commit
        )
        for answers, commit in ((numbered(fine=4), "a" * 40), (numbered(fine=3, harsh=1), "b" * 40))
    )
    with Store(postgres) as store:
        token = add_user(store, "ada", ["admin"], "test")
    port = free_port()
    with (
        serving(folder, "--store", postgres, "--port", port, "--allow-host", "assay.localhost"),
        nginx(tmp_path / "proxy", port) as public,
    ):
        page = new_page(browser, faults, ignore_https_errors=True)
        site = f"https://assay.localhost:{public}"
        link = f"{site}/compare?old={new.meta.run_id}&new={old.meta.run_id}#case=q0003"
        page.goto(link)
        for typed in ("wrong", token):
            page.get_by_label("Token").fill(typed)
            with page.expect_navigation():
                page.get_by_role("button", name="Sign in").click()
        assert page.url == link
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        expect(page.locator(".moves")).to_have_text("1 of 4 cases got worse.")
        expect(page.locator(".case")).to_have_count(1)
        expect(page.locator(".case")).to_contain_text("harsh 0")

        page.goto(f"{site}/runs/{new.meta.run_id}")
        for button in ("Open the queue", "Start labelling"):
            expect(page.locator(".primary")).to_have_text(button)
            with page.expect_navigation():
                page.click(".primary")
        while page.locator(".answer").count():
            with page.expect_navigation():
                page.keyboard.press("1")
        with page.expect_navigation():
            page.get_by_role("button", name="Decide again").click()
        expect(page.locator("h1 .badge")).to_have_text("PASS")

        page.get_by_role("link", name="Runs").click()
        page.get_by_label("Commit or run id").fill("BBBB")
        page.keyboard.press("Enter")
        expect(page.locator(".entry")).to_have_count(2)
        expect(page.locator(".entry.replaced")).to_contain_text("REVIEW")
        page.get_by_label("Hide replaced reports").click()
        expect(page.locator(".entry")).to_have_count(1)
        page.get_by_role("link", name="Trends").click()
        page.get_by_role("link", name="Compare the last two").first.click()
        expect(page.locator(".moves")).to_contain_text("none got better or worse")
        page.get_by_role("link", name="Activity").click()
        expect(page.locator(".log").first).to_contain_text("ada decided a run again, which gave PASS.")
        page.get_by_role("link", name="Users").click()
        page.get_by_role("button", name="New token").click()
        assert page.input_value("#link").startswith(f"{site}/login?token=")
    assert faults == []


def test_on_a_phone_in_chinese_a_trend_leads_to_the_cases_and_their_explanation(tmp_path, browser):
    metrics, faults = {"ok": {"check": "not_contains", "value": "bad", "min": 0.5}}, []
    for answers in (numbered(fine=20), numbered(bad=1, fine=19)):
        assay.run(write_suite(tmp_path, metrics, answers, numbered(old=20), explain_regressions=True))
    page = new_page(browser, faults, locale="zh-CN", viewport={"width": 390, "height": 800})

    def follow(target):
        with page.expect_navigation():
            target.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, page.url

    with serving(tmp_path, "--port", 0) as (_, link):
        page.goto(link)
        follow(page.get_by_role("link", name="趋势"))
        follow(page.locator(".chart svg a").last)
        follow(page.get_by_role("link", name="20 个用例中有 1 个变差了。"))
        expect(page.locator(".case")).to_have_count(1)
        follow(page.get_by_role("link", name="English"))
        assert urlsplit(page.url).fragment == "status=regressed"
        follow(page.get_by_role("link", name="中文"))
        follow(page.locator(".verdict.REVIEW h2 a"))
        follow(page.locator(".primary"))
        expect(page.locator(".moves")).to_contain_text("ok 通过 → 不通过")
        page.get_by_label("为什么可以接受").fill("旧的回答已经过时。")
        follow(page.locator(".primary"))
        expect(page.locator("h1 .badge")).to_have_text("PASS")
    assert faults == []
