import csv
import io
import re

import pytest

from storage import inbox, logins, pulse
from storage.errors import WatershedError
from storage.events import Rejection, read_event
from streams.console import verdicts
from tests.outside import files_holding
from tests.posts import CALM, HAPPY, SAD, SEVERE
from tests.streams.console.conftest import PASSWORD, live


def every_route(app, method):
    for rule in app.url_map.iter_rules():
        if method in rule.methods and rule.rule not in ("/healthz", "/sign-in"):
            yield re.sub("<any.*>", "claim", rule.rule.replace("<person>", "0-0"))


def test_without_a_login_everything_but_health_refuses(console):
    console.play(live("ana", 0, SEVERE))
    stranger = console.app.test_client()
    answers = [
        stranger.open(p, method=m) for m in ("GET", "POST") for p in every_route(console.app, m)
    ]
    assert len(answers) > 14
    assert {answer.status_code for answer in answers} == {401}
    assert not any("ana" in re.findall(r"\w+", answer.text) for answer in answers)
    assert stranger.get("/healthz").status_code == 200


def test_every_page_opens_with_data_and_without(console):
    responder = console.responder()
    for path in every_route(console.app, "GET"):
        assert responder.client.get(path).status_code == (404 if "0-0" in path else 200), path
    console.play(live("ana", 0, HAPPY, 90), live("ana", 1, SAD, 60), live("ana", 2, SEVERE))
    for path in every_route(console.app, "GET"):
        answer = responder.client.get(path)
        assert answer.status_code == 200, path
        assert not re.search(r"\b(low.risk|safe)\b", answer.text, re.I), path


def test_a_change_needs_the_forms_token(console):
    console.play(live("ana", 0, SEVERE))
    responder = console.responder()
    assert responder.client.post("/people/0-0/dismiss", data={"alerts": 1}).status_code == 400
    assert responder.queue() == ["ana"]


def test_passwords_are_hashed_and_guesses_are_limited(console):
    folder, responder = console.settings.folder, console.responder()
    assert not files_holding(folder.root, PASSWORD)
    with pytest.raises(WatershedError, match="at least 10"):
        logins.set_password(folder, "second", "short")
    logins.set_password(folder, "guessed", PASSWORD)
    codes = [responder.post("/sign-in", name="guessed", password=n).status_code for n in range(6)]
    assert codes == [401] * 5 + [429]


def test_signing_out_and_removing_a_login_end_its_visits(console):
    first, second = console.responder(), console.responder("second")
    cookie = first.client.get_cookie("watershed-8040").value
    first.post("/sign-out")
    first.client.set_cookie("watershed-8040", cookie)
    logins.remove(console.settings.folder, "second")
    assert [responder.client.get("/").status_code for responder in (first, second)] == [401, 401]


def test_a_spreadsheet_runs_nothing(console):
    console.play(live("=ana", 0, "=1+1 is what I wrote", url="@SUM(1)", title="+é"))
    exported = console.responder().client.get("/people/0-0/posts.csv").data.decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(exported))
    cells = [row[name] for name in ("user_id", "text", "url", "title")]
    assert cells == ["'=ana", "'=1+1 is what I wrote", "'@SUM(1)", "'+é"]


def test_unread_posts_and_dead_letters_are_listed_with_the_reason(console):
    inbox.post(console.settings.folder, [read_event({"user_id": "ben"})])
    console.play(live("ana", 0, "https://example.org/only-a-link"))
    page = console.responder().get("/unread")
    [(reason,)] = console.bench.sql("SELECT not_assessed FROM scores")
    assert reason.replace("_", " ") in page
    assert "post_id: Field required" in page


def test_the_sample_offers_unflagged_posts_and_the_status_counts_the_verdicts(console, monkeypatch):
    def deliver(settings, events, _):
        assert not any(isinstance(event, Rejection) for event in events)
        inbox.post(settings.folder, events)

    monkeypatch.setattr(verdicts, "deliver", deliver)  # Nothing drains the inbox while it waits.
    unwilling = {"type": "profile", "user_id": "cy", "training": False}
    console.play(live("ana", 0, SEVERE), live("ben", 0, CALM), live("cy", 0, CALM), unwilling)
    responder = console.responder()
    assert re.findall(r"<bdi>(.*?)</bdi>", responder.get("/sample")) == ["ben"]
    responder.post(f"{responder.path('ben')}/label", post_id=0, severity="moderate", sample="")
    responder.post(f"{responder.path('ana')}/label", post_id=0, severity="severe")
    responder.act("ana", "claim")
    console.play()

    status = " ".join(re.sub("<.*?>", " ", responder.get("/status")).split())
    assert "Misses in the sample 1 of 1 verdicts" in status
    assert "Severity alerts confirmed 100% of 1" in status
    assert "Time to first response 0 min" in status
    assert console.bench.model.version in status


def test_a_stalled_monitor_is_a_banner_on_every_page(make_console):
    console = make_console(stall_seconds=60)
    console.play(live("ana", 0, SEVERE))
    responder, folder = console.responder(), console.settings.folder
    pages = ["/", "/people/0-0", "/sample", "/unread", "/status", "/audit", "/nowhere"]
    assert not any("The monitor has been silent" in responder.get(path) for path in pages)
    [beat] = pulse.pulses(folder)
    long_ago = beat.at.replace(year=2020)
    for change, words in (({"at": long_ago}, "been silent"), ({"oldest": long_ago}, "is behind")):
        pulse.pulse_file(folder, 0).write_text(beat.model_copy(update=change).model_dump_json())
        assert all(words in responder.get(path) for path in pages)


def test_an_alert_on_a_post_that_was_taken_down_is_explained(console):
    console.play(live("ana", 0, SEVERE), {"type": "delete", "user_id": "ana", "post_id": "0"})
    responder = console.responder()
    assert responder.queue() == ["ana"]
    page = responder.get("/people/0-0")
    assert "raised an alert (urgent), and has since been taken down" in page
    assert SEVERE not in page
    assert responder.client.get("/people/0-0/mood.svg").status_code == 200


def test_a_post_stays_on_show_while_an_edit_to_its_time_waits(console):
    console.play(live("ana", 0, SEVERE, minutes_ago=10))
    console.bench.ingest(live("ana", 0, f"{SEVERE} Edited."))
    console.bench.restart()
    assert f"{SEVERE} Edited." in console.responder().get("/people/0-0")
