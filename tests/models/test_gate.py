from dataclasses import replace

import numpy as np

from models import gate
from models.labels import LOW, MODERATE, SEVERE, UNLABELLED

NO = UNLABELLED


def objections(*groups):
    """Each group is a count of posts, their verdict, and what the two models say of them."""
    gold, current, candidate = np.array([row for n, *row in groups for _ in range(n)]).T
    figures = gate.compare(
        {"severity": gate.Answers(np.arange(len(gold)), gold, current, candidate)}
    )
    return " ".join(gate.check_figures(figures))


AGREED = [(2000, NO, LOW, LOW), (40, SEVERE, SEVERE, SEVERE), (40, MODERATE, MODERATE, MODERATE)]
FALSE_ALARMS_DROPPED = (40, LOW, MODERATE, LOW)


def test_a_real_gain_passes_and_a_lucky_one_does_not():
    assert objections(*AGREED, FALSE_ALARMS_DROPPED) == ""
    lucky = (3, LOW, MODERATE, LOW), (2, MODERATE, MODERATE, LOW)
    assert "does not hold in the bootstrap" in objections(*AGREED, *lucky)


def test_no_gain_pays_for_a_lost_severe_post():
    for called in (LOW, MODERATE):
        lost = (1, SEVERE, SEVERE, called)
        assert "loses recall on severe" in objections(*AGREED, FALSE_ALARMS_DROPPED, lost)


def test_a_few_verdicts_on_misses_stand_for_all_that_the_candidate_finds():
    lost, found = (3, SEVERE, SEVERE, LOW), (2, SEVERE, LOW, SEVERE)
    assert "loses recall" in objections(*AGREED, FALSE_ALARMS_DROPPED, lost, found)
    unjudged = (18, NO, LOW, SEVERE)
    assert objections(*AGREED, FALSE_ALARMS_DROPPED, lost, found, unjudged) == ""


def test_dropping_alerts_at_random_is_no_gain():
    """On the verdicts alone it would be one, since the current model is never right about low."""
    kept = (35, MODERATE, MODERATE, MODERATE), (14, LOW, MODERATE, MODERATE)
    dropped = (15, MODERATE, MODERATE, LOW), (6, LOW, MODERATE, LOW)
    found = objections((2000, NO, LOW, LOW), *kept, *dropped)
    assert "does not hold" in found
    assert "no better than chance" in found


def test_the_alert_rate_is_bounded_both_ways():
    def refused(rate, current=0.08):
        rates = {"current": current, "current_on_all": 0.08, "candidate": rate}
        return any(gate.check_rates({"change": rates}))

    assert [refused(rate) for rate in (0.005, 0.02, 0.16, 0.18)] == [True, False, False, True]
    assert [refused(rate, current=0) for rate in (0.03, 0.1)] == [False, True]


def test_the_starter_passes_the_must_alert_posts_and_a_deaf_model_does_not(model):
    assert not list(gate.check_must_alert(model))
    deaf = model.with_thresholds(replace(model.thresholds, moderate=1.1, severe=1.1))
    assert list(gate.check_must_alert(deaf)) == ["It misses 20 of the 20 must-alert posts."]


def test_the_held_out_fifth_never_moves():
    held = [n for n in range(5000) if gate.is_held_out(f"user-{n}")]
    assert 900 < len(held) < 1100
    assert held[:5] == [4, 12, 13, 17, 18]
