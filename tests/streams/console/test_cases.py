import time
from concurrent.futures import ThreadPoolExecutor

from storage import cases, operations
from storage.cases import IMPROVING, MODERATE, URGENT, WORSENING, Arrival
from tests.outside import files_holding
from tests.posts import CALM, SEVERE, post
from tests.posts import MODERATE as MODERATE_POST
from tests.streams.console.conftest import live


def test_one_case_a_person_with_the_most_urgent_first(console):
    console.play(live("high", 0, MODERATE_POST), post("old", 0, SEVERE), live("calm", 0, CALM))
    console.play(live("urgent", 0, SEVERE), live("urgent", 1, f"{SEVERE} Sorry."))
    assert console.responder().queue() == ["urgent", "old", "high"]


def test_waiting_cases_rise_but_never_above_an_urgent_one(console):
    now, hour = time.time(), 3600
    with operations.transaction(console.settings.folder) as db:
        waited = {"new": (MODERATE, 0), "half": (WORSENING, 11), "day": (WORSENING, 24)}
        waited |= {"month": (IMPROVING, 720), "urgent": (URGENT, 0)}
        cases.take(
            db, [Arrival(p, u, False, now - hours * hour) for p, (u, hours) in waited.items()]
        )
        order = [case.person for case in cases.queue(db, "first", 10, 0)]
    assert order == ["urgent", "month", "day", "new", "half"]


def test_two_responders_cannot_hold_one_case(console):
    console.play(live("ana", 0, SEVERE))
    responders = [console.responder(f"responder-{n}") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda responder: responder.act("ana", "claim"), responders))
    assert sorted("You hold it" in page for page in pages) == [False, False, False, True]
    other = next(r for r, page in zip(responders, pages, strict=True) if "You hold it" not in page)
    assert "holds this case" in other.act("ana", "dismiss")
    assert other.queue() == ["ana"]


def test_a_claim_lapses(make_console):
    console = make_console(claim_minutes=1e-6)
    console.play(live("ana", 0, SEVERE))
    console.responder().act("ana", "claim")
    second = console.responder("second")
    assert "You hold it" in second.act("ana", "claim")
    assert "let a claim lapse" in second.get("/audit")


def test_a_new_alert_flags_a_claimed_case_and_reopens_a_closed_one(console):
    console.play(live("ana", 0, SEVERE))
    responder = console.responder()
    responder.act("ana", "claim")
    seen = responder.seen("ana")
    console.play(live("ana", 1, f"{SEVERE} Again."))
    assert "New alert" in responder.get("/")
    assert "Read it before you close the case" in responder.act("ana", "resolve", seen)

    responder.act("ana", "resolve")
    console.start()
    console.play()
    assert responder.queue() == []
    console.play(live("ana", 2, f"{SEVERE} Once more."))
    assert responder.queue() == ["ana"]


def test_a_change_for_the_better_reopens_nothing():
    case = cases.Case("0-0", status="dismissed", alerts=1)
    case.take(Arrival("0-0", IMPROVING, False, 0))
    assert not case.active
    case.take(Arrival("0-0", WORSENING, False, 0))
    assert case.active


def test_erasure_reaches_cases_and_the_audit_log(console):
    console.play(live("erase-me", 0, SEVERE), live("ben", 0, SEVERE))
    responder = console.responder()
    responder.act("erase-me", "claim")
    path = responder.path("erase-me")
    console.play({"type": "forget", "user_id": "erase-me"})

    assert responder.queue() == ["ben"]
    assert responder.client.get(path).status_code == 404
    assert "claimed,(erased)" in responder.get("/audit.csv")
    with operations.transaction(console.settings.folder) as db:
        assert cases.counts(db)["active"] == 1
    console.bench.restart()
    assert not files_holding(console.settings.folder.root, "erase-me")
