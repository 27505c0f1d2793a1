import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from storage import operations, pulse
from streams.console.notices import Sender, targets_of
from tests.posts import SEVERE, post
from tests.streams.console.conftest import live

SECRET = "a shared secret"


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.got.append((self.path, self.headers["X-Watershed-Signature"], body))
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.status = [], 200
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def noticing(make_console, hook):
    def make(**settings):
        url = f"http://127.0.0.1:{hook.server_port}"
        return make_console(
            webhook_url=f"{url}/json", slack_url=f"{url}/slack", webhook_secret=SECRET, **settings
        )

    return make


def sent(console, hook):
    """The plain notices that go out now."""
    hook.got.clear()
    for target in targets_of(console.settings):
        while Sender(console.settings, console.published, target, "https://c.example").send_next():
            pass
    return [json.loads(body) for path, _, body in hook.got if path == "/json"]


def test_a_notice_is_signed_holds_no_text_and_is_not_sent_for_backfill(noticing, hook):
    console = noticing()
    console.play(live("ana", 0, SEVERE), post("old", 0, SEVERE))
    [notice] = sent(console, hook)
    assert (notice["type"], notice["user_id"], notice["priority"]) == ("alert", "ana", "urgent")
    assert json.loads(hook.got[1][2]) == {
        "text": f"Watershed: {notice['text']} <https://c.example/people/0-0|Open the console>"
    }
    for _, signature, body in hook.got:
        assert signature == "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        assert b"tonight" not in body
    console.play()
    assert sent(console, hook) == []


def test_a_failed_notice_is_retried_even_after_a_restart(noticing, hook):
    console, hook.status = noticing(), 500
    console.play(live("ana", 0, SEVERE))
    [first] = sent(console, hook)
    assert sent(console, hook) == []
    console.start()
    hook.status = 200
    with operations.transaction(console.settings.folder) as db:
        db.execute("UPDATE notices SET due_at = due_at - 3")
    assert sent(console, hook) == [first]


def test_an_urgent_case_is_noticed_again_until_it_is_claimed(noticing, hook):
    console = noticing(remind_minutes=1e-9)
    console.play(live("ana", 0, SEVERE), post("old", 0, SEVERE))
    sent(console, hook)
    console.desk.tend()
    assert [(n["type"], n["user_id"]) for n in sent(console, hook)] == [("unclaimed", "ana")]
    console.desk.tend()
    console.responder().act("ana", "claim")
    console.desk.tend()
    assert sent(console, hook) == []


def test_a_stall_is_noticed_once_and_so_is_its_end(noticing, hook):
    console = noticing(stall_seconds=60)
    console.desk._started -= 60
    console.play()
    pulse.pulse_file(console.settings.folder, 0).unlink()
    for expected in (["stalled"], []):
        console.desk.tend()
        assert [notice["type"] for notice in sent(console, hook)] == expected
    console.play()
    assert [notice["type"] for notice in sent(console, hook)] == ["recovered"]
