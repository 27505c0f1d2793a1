import json
import os
import shutil
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from jobs.cli import app
from models.model import Model
from storage import views
from storage.events import Delivery, read_event
from storage.folder import EMBEDDED
from storage.rows import RaisedAlert
from storage.store import Store
from streams.monitor import Monitor
from streams.settings import Settings
from tests.outside import Broker, Site
from tests.posts import DATASETS


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("WATERSHED_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def model():
    return Model.load(device="cpu")


@pytest.fixture(scope="session")
def datasets():
    if not DATASETS.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return DATASETS


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from tests.checkpoints import build

    return build(tmp_path_factory.mktemp("checkpoints"))


@pytest.fixture(scope="session")
def watershed():
    """Runs a command in this process, which has already paid for importing torch."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return run


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    """Opens a page, and checks that its plots are drawn and that it asks for nothing else."""
    with closing(browser.new_page()) as page:

        def open_(path):
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.absolute().as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [page.url]
            widths = page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth)")
            assert min(widths) > 100
            return page

        yield open_


@pytest.fixture(scope="session")
def java():
    if not (shutil.which("java") and shutil.which("mvn")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Kafka needs Java and Maven")


@pytest.fixture(scope="session")
def broker(java, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("kafka")) as host:
        yield Broker(host).address


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "embedded") as site:
        yield site


@pytest.fixture
def cluster(tmp_path, broker):
    with Site(tmp_path / "cluster", broker) as site:
        yield site


class Bench:
    """A monitor on a real store, with the alerts that it has raised."""

    def __init__(self, folder, model, alone=False, store=Store, **settings):
        self.settings = Settings(data=folder, **settings)
        self.settings.folder.claim(EMBEDDED)
        self.model, self.alone, self.alerts = model, alone, []
        self.store_type = store
        self.open()

    def open(self):
        self.store = self.store_type(self.settings.folder.store)
        self.monitor = Monitor(
            self.store, lambda: self.model, self.settings, self.journal, alone=self.alone
        )

    def journal(self, changes):
        self.alerts += changes.written(RaisedAlert)
        return 0

    def ingest(self, *events, sent_at=None):
        sent_at = sent_at or datetime.now(UTC)
        self.monitor.ingest([Delivery(read_event(event), "test", sent_at) for event in events])

    def drain(self):
        while self.monitor.score():
            pass

    def play(self, *events, sent_at=None):
        """The alerts that these events raise, as (post_id, label)."""
        before = len(self.alerts)
        self.ingest(*events, sent_at=sent_at)
        self.drain()
        return [(alert.post_id, alert.label) for alert in self.alerts[before:]]

    def restart(self):
        self.monitor.close()
        self.open()

    def sql(self, query):
        self.restart()
        with views.connect(self.settings.folder) as db:
            return db.sql(query).fetchall()

    def close(self):
        self.monitor.close()


@pytest.fixture
def make_bench(tmp_path_factory, model):
    with ExitStack() as stack:

        def make(model=model, **settings):
            bench = Bench(tmp_path_factory.mktemp("data"), model, **settings)
            return stack.enter_context(closing(bench))

        yield make


@pytest.fixture
def bench(make_bench):
    return make_bench()
