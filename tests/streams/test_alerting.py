"""The rules alone, on readings that the tests dictate."""

import numpy as np

from models.labels import ESCALATION, MODERATE, MOOD, NO_CHANGE, SIGNALS, SWITCH
from models.timeline import Reading
from streams.alerting import change_alerts, severity_alert
from streams.timelines import moment_type

CODES = {".": NO_CHANGE, "S": SWITCH, "E": ESCALATION}


def moments(count):
    window = np.zeros(count, moment_type(SIGNALS))
    window["id"] = window["time"] = range(count)
    return window


def reading(length):
    attention = np.linspace(1, 0, length, dtype=np.float32)
    return Reading(np.full((length, 3), 0.6), np.array([0.2, 0.5, 0.3]), attention)


def alerts_for(moods, labels_at_each_post):
    timeline, found = moments(len(moods)), []
    timeline["signals"][:, MOOD] = moods
    for index, codes in enumerate(labels_at_each_post):
        labels = [CODES[code] for code in codes]
        timeline["change"][index] = labels[-1]
        found += change_alerts(timeline[: index + 1], reading(index + 1), labels)
    return [(f.post["id"], f.label, f.direction, f.hindsight) for f in found]


def test_an_escalation_over_several_posts_is_one_alert():
    found = alerts_for([0, -0.2, -0.5, -0.7, -0.9], [".", "..", ".EE", ".EEE", ".EEEE"])
    assert found == [(2, "escalation", "worsening", False)]


def test_hindsight_alerts_once_and_only_among_the_last_three_posts():
    moods = [0.5, -0.5, -0.5, -0.5, -0.5]
    assert alerts_for(moods, [".", "..", "...", ".S..", ".S..."]) == [
        (1, "switch", "worsening", True)
    ]
    assert alerts_for(moods, [".", "..", "...", "....", ".S..."]) == []


def test_switches_back_and_forth_each_alert():
    found = alerts_for([0.8, -0.8, 0.8, -0.8], [".", ".S", ".SS", ".SSS"])
    assert [direction for _, _, direction, _ in found] == ["worsening", "improving", "worsening"]


def test_a_rise_of_the_timeline_alerts_on_a_low_post_and_names_the_weightiest():
    window = moments(6)
    window["severity"][4:] = MODERATE
    [finding] = severity_alert(window[:5], reading(5), cooldown_seconds=100)
    assert (finding.label, finding.probability, finding.evidence) == ("moderate", 0.8, [0, 1, 2])
    assert list(severity_alert(window, reading(6), cooldown_seconds=0)) == []
