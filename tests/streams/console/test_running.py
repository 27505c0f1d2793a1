"""The console as it is deployed: real processes, and a real browser."""

import hmac
import json
import re
import signal
import subprocess
from contextlib import closing

import pytest
import urllib3
from playwright.sync_api import expect

from tests.outside import Site, free_port, wait_for
from tests.posts import CALM, HAPPY, SAD, SEVERE
from tests.streams.console.conftest import PASSWORD, live

DISCOURSE_SECRET = "the forum's secret"
HTML = f"<script>window.ran = 1</script><img src=x onerror='window.ran = 1'><b>{SEVERE}</b>"


def start(site, *command):
    site.url = f"http://127.0.0.1:{(port := free_port())}"
    process = site.spawn("watershed", *command, "--port", port, stderr=subprocess.PIPE, text=True)
    site.callback(lambda: (process.terminate(), process.wait()))
    site.said = ""
    for line in process.stderr:
        site.said += line
        if "The console is at" in line:
            return process
    raise AssertionError(site.said)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("up"), discourse_secret=DISCOURSE_SECRET) as site:
        site.env["PATH"] = str(site.programs)  # No Java.
        site.command("logins", "add", "responder", input=f"{PASSWORD}\n")
        site.token = site.command("logins", "token").stdout.strip()
        up = start(site, "up", "--embedded")
        yield site
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0


def send(site, body, **headers):
    headers = headers or {"Authorization": f"Bearer {site.token}"}
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return urllib3.request("POST", f"{site.url}/events", body=body, headers=headers)


def sign_in(page, url, name="responder", password=PASSWORD):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Queue")).to_be_visible()


def tab_to(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return page.keyboard.press("Enter")
    raise AssertionError("the keyboard never reached it")


@pytest.mark.parametrize("mode", ["embedded", "kafka"])
def test_from_a_new_alert_to_a_label_by_keyboard_on_a_phone(mode, request, browser):
    site = request.getfixturevalue({"embedded": "embedded", "kafka": "cluster"}[mode])
    if mode == "kafka":
        site.command("logins", "add", "responder", input=PASSWORD)
        site.worker()
        wait_for(lambda: (site.data / "views.duckdb").exists())
        start(site, "console")
    with closing(browser.new_page(viewport={"width": 360, "height": 740})) as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        sign_in(page, site.url)
        events = [live("<i>ana", n, text, 60 - n) for n, text in enumerate([HAPPY, CALM, SAD])]
        events.append(live("<i>ana", 3, HTML, url="javascript:window.ran = 1"))
        events[0]["url"] = "https://forum.example/p/0"
        site.produce(events) if mode == "kafka" else send(site, events)

        row = page.get_by_role("row").filter(has_text="<i>ana")
        expect(row).to_contain_text("Urgent", timeout=60_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        tab_to(page, row.get_by_role("button"))
        expect(page.get_by_text("You hold it")).to_be_visible()
        card = page.locator("#weighed-1")
        expect(card.locator("p.text")).to_have_text(HTML)
        assert page.evaluate("window.ran") is None
        links = page.locator("article a").evaluate_all("all => all.map(a => a.href)")
        assert set(links) == {"https://forum.example/p/0"}
        expect(page.locator("picture img")).not_to_have_js_property("naturalWidth", 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        tab_to(page, card.get_by_role("button", name="High"))
        expect(card.get_by_role("button", name="High", pressed=True)).to_be_visible(timeout=30_000)
        labels = wait_for(lambda: site.sql("SELECT user_id, post_id, severity FROM labels"))
        assert labels == [("<i>ana", "3", "moderate")]
        page.get_by_role("button", name="Resolve").click()
        expect(page.get_by_text("Case resolved.")).to_be_visible()
        expect(row).to_have_count(0)
        assert all(url.startswith(site.url) for url in requests)
        assert not [text for text in complaints if "401" not in text]


def test_the_endpoint_needs_its_token_and_accounts_for_every_event(embedded):
    assert send(embedded, live("ben", 0, CALM), Authorization="Bearer guess").status == 401
    assert send(embedded, live("ben", 1, CALM)).json() == {"stored": 1, "rejected": []}
    assert not list((embedded.data / "inbox").iterdir())
    answer = send(embedded, json.dumps(live("ben", 2, "Half an emoji \ud83d")).encode() + b"\n{oh")
    assert (answer.status, answer.json()["stored"]) == (422, 1)
    assert answer.json()["rejected"][0]["event"] == 2
    assert send(embedded, live("ben", 3, "Half an emoji \ud83d")).status == 200
    embedded.wait_for_count("dead_letters", 1)
    embedded.wait_for_count("posts WHERE user_id = 'ben'", 3)


def test_discourse_webhooks(embedded):
    def hook(name, payload, secret=DISCOURSE_SECRET):
        body = json.dumps(payload).encode()
        signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        headers = {"X-Discourse-Event": name, "X-Discourse-Event-Signature": signature}
        return send(
            embedded, body, **headers, **{"X-Discourse-Instance": "https://f.example"}
        ).status

    def post(number, **more):
        fields = {"id": number, "user_id": 77, "created_at": "2026-05-01T10:00:00.000Z"}
        return {"post": fields | {"raw": CALM, "post_type": 1, "topic_archetype": "regular"} | more}

    def posts():
        return embedded.sql("SELECT post_id, text, url FROM posts WHERE user_id = '77'")

    assert hook("post_created", post(9), secret="a guess") == 401
    answers = [
        hook("ping", {"ping": "OK"}),
        hook("post_created", post(1)),
        hook("post_created", post(2)),
        hook("post_created", post(3, topic_archetype="private_message")),
        hook("post_created", post(4, post_type=4)),
        hook("post_destroyed", post(2)),
        hook("post_edited", post(1, raw=SAD, updated_at="2026-05-01T11:00:00.000Z")),
    ]
    assert set(answers) == {200}
    wait_for(lambda: posts() == [("1", SAD, "https://f.example/p/1")], 30)
    assert hook("user_destroyed", {"user": {"id": 77}}) == 200
    wait_for(lambda: not posts(), 30)


def test_the_demo_serves_its_sample_with_a_new_password(site, browser, tmp_path):
    site.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    start(site, "demo", "--console")
    with closing(browser.new_page()) as page:
        sign_in(page, site.url, "demo", re.findall(r"password (\S+)", site.said)[0])
        expect(page.get_by_role("row").nth(1)).to_contain_text("Urgent")
