"""Replays an export at several thresholds, and counts what responders would have been sent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from statistics import fmean

from jobs.exports import encoded_groups
from models.labels import UNLABELLED
from models.metrics import runs
from models.model import Model
from storage.alerts import Kind
from streams.history import Author, History, Outcome, Post
from streams.scorer import Raised

_THRESHOLDS = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8)
GRACE_POSTS = {"change": 2, "severity": 0}  # An alert this long after an episode still catches it.


@dataclass
class Trial:
    """The alerts of one kind at one threshold. An episode is a run of posts labelled so."""

    kind: Kind
    threshold: float
    by_day: Counter[date] = field(default_factory=Counter)
    labels: Counter[str] = field(default_factory=Counter)
    people: int = 0
    judged: int = 0
    right: int = 0
    episodes: int = 0
    hours_late: list[float] = field(default_factory=list)  # For each episode that was caught.
    posts_late: list[int] = field(default_factory=list)

    @property
    def precision(self) -> float | None:
        return self.right / self.judged if self.judged else None

    @property
    def recall(self) -> float | None:
        return len(self.hours_late) / self.episodes if self.episodes else None

    @property
    def delay_hours(self) -> float | None:
        return fmean(self.hours_late) if self.hours_late else None

    @property
    def delay_posts(self) -> float | None:
        return fmean(self.posts_late) if self.posts_late else None

    def count(self, author: Author, outcome: Outcome) -> None:
        alerts = [raised for raised in outcome.alerts if raised.alert.kind == self.kind]
        self.people += bool(alerts)
        self.by_day.update(cause.timestamp.date() for _, cause in alerts)
        self.labels.update(alert.direction or alert.label for alert, _ in alerts)
        for timeline in author.timelines:
            self._judge(timeline, [self._label(author, post) for post in timeline], alerts)

    def _label(self, author: Author, post: Post) -> bool | None:
        """Whether a post should alert. One with no severity of its own takes its author's."""
        own = author.severity if post.severity == UNLABELLED else post.severity
        label = post.change if self.kind == "change" else own
        return None if label == UNLABELLED else label > 0

    def _judge(
        self, timeline: Sequence[Post], labels: list[bool | None], alerts: Iterable[Raised]
    ) -> None:
        places = {post.task.post_id: place for place, post in enumerate(timeline)}
        causes = {places[a.post_id]: cause for a, cause in alerts if a.post_id in places}
        right = set()
        for episode in runs(labels, True):
            self.episodes += 1
            reach = range(episode.start, episode.stop + GRACE_POSTS[self.kind])
            if caught := [place for place in reach if place in causes]:
                right.update(caught)
                first = min((causes[place] for place in caught), key=lambda task: task.timestamp)
                late = first.timestamp - timeline[episode.start].task.timestamp
                self.hours_late.append(max(0, late.total_seconds() / 3600))
                self.posts_late.append(max(0, places.get(first.post_id, caught[0]) - episode.start))
        self.right += len(right)
        self.judged += len(right | {place for place in causes if labels[place] is not None})


@dataclass(frozen=True)
class Backtest:
    model_version: str
    posts: int
    authors: int
    unassessed: Counter[str]
    first_day: date
    last_day: date
    trials: dict[Kind, list[Trial]]  # The first of each is at the present threshold.

    @property
    def days(self) -> int:
        return (self.last_day - self.first_day).days + 1


def run_backtest(history: History, model: Model) -> Backtest:
    own = model.thresholds
    # Neither kind of alert depends on the other's threshold, so one replay tries one of each.
    pairs = [(own.moderate, own.change), *((value, value) for value in _THRESHOLDS)]
    trials = [(Trial("severity", moderate), Trial("change", change)) for moderate, change in pairs]
    models = [model.with_thresholds(replace(own, moderate=m, change=c)) for m, c in pairs]
    unassessed: Counter[str] = Counter()
    for group in encoded_groups(history, model.encode):
        for variant, (severity, change) in zip(models, trials, strict=True):
            outcomes = list(history.replay(group, variant))
            for author, outcome in zip(group, outcomes, strict=True):
                severity.count(author, outcome)
                change.count(author, outcome)
        scores = (score for outcome in outcomes for score in outcome.scores.values())
        unassessed.update(score.not_assessed for score in scores if score.not_assessed)

    days = [post.task.timestamp.date() for author in history.authors for post in author.posts]
    by_kind = {column[0].kind: list(column) for column in zip(*trials, strict=True)}
    return Backtest(
        model.version, len(days), len(history.authors), unassessed, min(days), max(days), by_kind
    )
