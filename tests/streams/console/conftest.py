import re
from datetime import UTC, datetime, timedelta

import pytest

from storage import logins
from streams.console.app import create_app
from streams.console.context import Site
from streams.console.desk import Desk
from streams.console.published import Published
from streams.embedded import drain_inbox

PASSWORD = "a long enough password"


def live(user, post_id, text, minutes_ago=0, **more):
    moment = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    fields = {"user_id": user, "post_id": str(post_id), "timestamp": moment.isoformat()}
    return fields | {"text": text} | more


class Responder:
    def __init__(self, app, name):
        self.client = app.test_client()
        assert self.post("/sign-in", name=name, password=PASSWORD).status_code == 200

    def get(self, path):
        return self.client.get(path).text

    def post(self, path, **fields):
        [token, *_] = re.findall(r'name="csrf_token" value="(.*?)"', self.get("/sign-in"))
        return self.client.post(path, data=fields | {"csrf_token": token}, follow_redirects=True)

    def queue(self):
        """The people in it, in order."""
        return re.findall(r"<bdi>(.*?)</bdi>", self.get("/"))

    def path(self, user_id):
        return self.post("/find", user_id=user_id).request.path

    def seen(self, user_id):
        return re.findall(r'name="alerts" value="(\d+)"', self.get(self.path(user_id)))[0]

    def act(self, user_id, action, seen=None):
        return self.post(f"{self.path(user_id)}/{action}", alerts=seen or self.seen(user_id)).text


class Console:
    """On a real monitor, with its desk tended by hand."""

    def __init__(self, bench):
        self.bench, self.settings = bench, bench.settings
        self.start()

    def start(self):
        self.published = Published(self.settings.folder)
        self.app = create_app(Site(self.settings, self.published))
        self.desk = Desk(self.settings, self.published)

    def play(self, *events):
        drain_inbox(self.bench.monitor, self.settings)
        self.bench.play(*events)
        self.bench.restart()
        self.bench.monitor.tend()
        self.desk.tend()

    def responder(self, name="first"):
        logins.set_password(self.settings.folder, name, PASSWORD)
        return Responder(self.app, name)


@pytest.fixture
def make_console(make_bench):
    return lambda **settings: Console(make_bench(**settings))


@pytest.fixture
def console(make_console):
    return make_console()
