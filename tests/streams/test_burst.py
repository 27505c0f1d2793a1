from streams import burst
from streams.burst import Burst


def pauses(state):
    """How often scoring looked up from its pause before it went on."""
    looks = []
    state.give_way(lambda: looks.append(1))
    return len(looks)


def test_scoring_gives_way_only_to_a_burst_and_never_for_good(monkeypatch):
    monkeypatch.setattr(burst, "_LONGEST_PAUSE_SECONDS", 0.5)
    state = Burst()
    with state.storing(10, unread=10):
        assert pauses(state) == 0
    with state.storing(10, unread=5000):
        assert 0 < pauses(state) <= 10
    assert 0 < pauses(state) <= 10
    with state.storing(2000, unread=0):
        assert 0 < pauses(state) <= 10
    assert pauses(state) == 0


def test_scoring_goes_on_when_the_unread_never_come(monkeypatch):
    monkeypatch.setattr(burst, "_NEXT_BATCH_SECONDS", 0.2)
    with (state := Burst()).storing(10, unread=5000):
        pass
    assert pauses(state) <= 4
    assert pauses(state) == 0
