import numpy as np
import pytest
from scipy.special import softmax

from models.bundle import Thresholds
from models.heads import Features
from models.labels import SEVERE, SIGNALS, UNLABELLED
from models.timeline import DAY, WindowLimits
from models.training.calibration import calibrate, choose_post
from models.training.people import Person, Timeline, split
from models.training.windows import windows_of

POST = Features(np.zeros((1, 4), np.float16), np.zeros(SIGNALS, np.float32), 0)


def person(posts, change=UNLABELLED, severity=UNLABELLED):
    times = [day * DAY for day in range(posts)]
    timeline = Timeline([POST] * posts, times, [change] * posts, [UNLABELLED] * posts)
    return Person([timeline], severity)


def test_a_users_severity_labels_only_the_last_window():
    windows = list(windows_of([person(25, change=0, severity=SEVERE)], WindowLimits(posts=10)))
    assert [window.severity for window in windows] == [SEVERE] + [UNLABELLED] * 5
    assert [len(window.inputs) for window in windows[::2]] == [10, 10, 5]


@pytest.mark.parametrize("seed", range(5))
def test_validation_has_each_kind_of_label_and_nobody_twice(seed):
    people = [person(3, change=1)] * 40 + [person(3, severity=2)] * 5 + [person(3)] * 10
    training, validation = split(people, seed)
    assert sorted(training + validation) == list(range(45))
    assert (len(validation), sum(index >= 40 for index in validation)) == (9, 1)


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    true = rng.normal([1, -1, 0], 1, (5000, 3))
    gold = (true + rng.gumbel(size=true.shape)).argmax(1)
    overconfident = 3 * true + [0, 4, 1]
    scale, shift = calibrate(overconfident, gold, np.ones(3))
    assert np.abs(softmax(scale * overconfident + shift, 1) - softmax(true, 1)).mean() < 0.015


def test_thresholds_give_up_some_f1_to_alert_on_severe_posts():
    clear = np.eye(3)[[0] * 50 + [1] * 50 + [2] * 40]
    doubtful = np.tile([0.78, 0.11, 0.11], (50, 1))
    gold = np.array([0] * 50 + [1] * 50 + [2] * 50 + [0] * 40)
    chosen = choose_post(Thresholds(), [(np.vstack([clear, doubtful]), gold)])
    assert chosen.severity_of(doubtful[0]) > 0
