"""The ``retrain-timeline`` job: the Bi-LSTM and the post-severity head, from stored features."""

from collections.abc import Sequence
from dataclasses import replace

from jobs.nightly.candidates import Contest, fingerprint
from jobs.nightly.members import Member, load_members, with_quiet_presumed
from jobs.nightly.result import Result, Skipped
from jobs.nightly.snapshot import newest
from jobs.nightly.triage import retrained_triage
from jobs.nightly.trial import trial
from jobs.promotion import enlist
from models import gate
from models.bundle import Bundle, ModelError
from models.encoder import require_torch
from models.labels import UNLABELLED
from models.model import Model
from models.registry import Record
from models.training.people import FEWEST_PEOPLE, KINDS, Person, learnable
from streams.loading import load_model, load_version, model_of, timeline_registry, window_limits
from streams.settings import Settings

_FEWEST_TO_TRAIN = 100
_POST_READINGS = 2_000_000  # Over all epochs, which bounds the time that a run takes.
_EPOCHS = range(8, 61)
_SETTINGS = {"window_posts", "window_days", "change_threshold", "severity_threshold"}


def run(settings: Settings) -> Result:
    snapshot, registry = newest(settings), timeline_registry(settings)
    state, current = registry.state(), load_model(settings)
    obstacle = "WATERSHED_MODEL is set" * bool(settings.model)
    contest = Contest(registry, state, current.bundle.version, snapshot, obstacle)
    base, used = _origin(current, settings), settings.model_dump(include=_SETTINGS)
    with snapshot.connect() as db:
        judged = "SELECT l.* FROM labels l WHERE post_id IS NULL OR (user_id, post_id) IN "
        judged += "(SELECT user_id, post_id FROM features)"
        inputs = fingerprint(db, judged, base.version, settings.seed, used)
        if earlier := contest.repeated(inputs):
            return earlier
        members = load_members(db, base)
    training = [member for member in members if not member.held_out]
    tested = [member.person for member in members if member.held_out]
    kinds = _kinds([member.person for member in training], tested)

    trained = _train(base, current, training, kinds, settings)
    trained = replace(trained, triage=retrained_triage(snapshot, base, settings.seed))
    candidate = model_of(trained, settings, current.encode)
    figures = trial(tested, kinds, current, candidate, settings)
    objections = [
        *gate.check_figures(figures),
        *gate.check_rates(figures["alert_rates"]),
        *gate.check_must_alert(candidate),
    ]
    enlist(registry, current.bundle)
    record = Record(
        candidate.bundle.version,
        base=base.version,
        rival=current.bundle.version,
        snapshot=snapshot.path.name,
        inputs=inputs,
        seed=settings.seed,
        settings=used,
        metrics=figures,
        objections=objections,
    )
    return contest.enter(record, candidate.bundle.save)


def _origin(current: Model, settings: Settings) -> Bundle:
    """Each night starts from the same model, so nothing of an erased person is handed down."""
    record = timeline_registry(settings).record(current.bundle.version)
    if record and record.base:
        return load_version(record.base, settings, current.encode).bundle
    return current.bundle


def _verdicts(people: Sequence[Person], kind: str) -> list[int]:
    """How many each person has, of those who have any."""
    counts = (sum(label != UNLABELLED for label in person.given(kind)) for person in people)
    return [count for count in counts if count]


def _kinds(training: Sequence[Person], tested: Sequence[Person]) -> list[str]:
    """Those that can be both learned and judged."""
    enough, has = [], []
    for kind in KINDS:
        own, held = _verdicts(training, kind), _verdicts(tested, kind)
        if own or held:
            has.append(
                f"{sum(own):,} {kind} labels on {len(own):,} people to train on, and "
                f"{sum(held):,} on {len(held):,} held out"
            )
        plenty = sum(own) >= _FEWEST_TO_TRAIN and sum(held) >= gate.FEWEST_VERDICTS
        enough += [kind] if plenty and min(len(own), len(held)) >= FEWEST_PEOPLE else []
    if not enough:
        raise Skipped(
            f"It needs {_FEWEST_TO_TRAIN} labels of one kind to train on, and "
            f"{gate.FEWEST_VERDICTS} more on held-out people, each on at least {FEWEST_PEOPLE} "
            f"people. On posts that this model has encoded, it has {'; '.join(has) or 'none'}."
        )
    return enough


def _train(
    base: Bundle, current: Model, members: Sequence[Member], kinds: list[str], settings: Settings
) -> Bundle:
    heads = current.encode.with_heads_of(base).heads
    people = [p.with_only(kinds).reread(heads) for p in with_quiet_presumed(members, settings.seed)]
    try:
        learnable([person.labels for person in people])
    except ModelError as why:
        raise Skipped(str(why)) from None
    require_torch("Retraining")
    from models.training.trainer import Trainer

    posts = sum(len(timeline.times) for person in people for timeline in person.timelines)
    trainer = Trainer(
        replace(base, name="nightly"),
        current.encode,
        seed=settings.seed,
        epochs=min(max(_POST_READINGS // posts, _EPOCHS[0]), _EPOCHS[-1]),
        limits=window_limits(settings),
        loyal=True,
    )
    return trainer(people)[0]
