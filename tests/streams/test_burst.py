from streams import burst
from streams.burst import Burst
from streams.intake import BATCH


def pauses(state):
    """How often scoring looked up from its pause before it went on."""
    looks = []
    state.give_way(lambda: looks.append(1))
    return len(looks)


def test_scoring_gives_way_only_to_a_burst_and_never_for_good(monkeypatch):
    monkeypatch.setattr(burst, "_LONGEST_PAUSE_SECONDS", 0.5)
    monkeypatch.setattr(burst, "_BETWEEN_BATCHES_SECONDS", 0)
    state = Burst()
    with state.storing(10):
        assert pauses(state) == 0
    with state.storing(BATCH):
        assert 0 < pauses(state) <= 10
    assert pauses(state) == 0


def test_scoring_waits_for_another_batch_only_after_a_full_one():
    for events, waits in ((BATCH, True), (BATCH - 1, False)):
        with (state := Burst()).storing(events):
            pass
        assert bool(pauses(state)) == waits
