"""What ``watershed doctor`` looks at."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from jobs.terminal import counted
from storage import views
from storage.folder import EMBEDDED
from streams.failure import describe
from streams.kafka.clients import admin_client, tls_context
from streams.kafka.topics import Layout, ensure_topics
from streams.loading import load_model
from streams.settings import Settings

_LOW_DISK_BYTES = 2**30
_DAY_MS = 86_400_000

Verdict = Literal["ok", "note", "FAIL"]
Findings = Iterator[tuple[Verdict, str]]


@dataclass(frozen=True)
class Check:
    subject: str
    verdict: Verdict
    detail: str


def run_checks(settings: Settings) -> Iterator[Check]:
    checks: dict[str, Callable[[Settings], Findings]] = {
        "Model": _model,
        "Data folder": _folder,
        "SQL": _published,
        "Kafka": _kafka,
    }
    for subject, check in checks.items():
        try:
            for verdict, detail in check(settings):
                yield Check(subject, verdict, detail)
        except Exception as error:
            yield Check(subject, "FAIL", describe(error))


def _model(settings: Settings) -> Findings:
    model = load_model(settings)
    [post] = model.encode(["A quiet day in the garden."])
    model.read([(post.signals[None], [0.0])])
    yield "ok", f"{model.version} runs on {model.encode.device}"
    if settings.device == "auto" and model.encode.device == "cpu" and shutil.which("nvidia-smi"):
        yield "note", "NVIDIA's driver is here but unused. WATERSHED_DEVICE=cuda says why."


def _folder(settings: Settings) -> Findings:
    root = settings.folder.root
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield "FAIL", f"{nearest} is not a folder that this user can write to"
        return
    free = shutil.disk_usage(nearest).free
    yield ("ok" if free > _LOW_DISK_BYTES else "FAIL"), f"{root}, with {free / 1e9:,.1f} GB free"
    if exposed := [path for path in root.glob("*") if path.stat().st_mode & 0o077]:
        yield "FAIL", f"Other users can open {exposed[0]}. Run: chmod -R go= {root}"


def _published(settings: Settings) -> Findings:
    if not settings.folder.views.exists():
        yield "note", "Nothing is published yet."
        return
    with views.connect(settings.folder) as db:
        posts, scores, letters = (
            db.table(name).count("*").fetchall()[0][0]
            for name in ("posts", "scores", "dead_letters")
        )
    yield "ok", f"{counted(posts, 'post')}, {counted(scores, 'score')}"
    if letters:
        yield "note", f'{counted(letters, "dead letter")}: watershed sql "FROM dead_letters"'


def _kafka(settings: Settings) -> Findings:
    if settings.folder.owner() in (None, EMBEDDED) and "broker" not in settings.model_fields_set:
        yield (
            "note",
            "Not checked: no worker has used this folder, and WATERSHED_BROKER is not set.",
        )
        return
    layout = ensure_topics(settings)
    yield "ok", f"{settings.broker}, {counted(layout.partitions, 'partition')}"
    settings.folder.check_open_to(layout.owner)
    local = all(address.startswith(("127.", "localhost:", "[::1]")) for address in settings.brokers)
    if not (local or tls_context(settings)):
        yield "note", "Posts cross the network unencrypted. Set WATERSHED_TLS=true."
    yield from _erasure_deadlines(layout)
    with admin_client(settings) as admin:
        members = admin.describe_groups([settings.prefix])[settings.prefix]["members"]
    yield ("ok" if members else "FAIL"), f"{counted(len(members), 'worker')} running"


def _erasure_deadlines(layout: Layout) -> Findings:
    """Topics that someone else made may keep an erased person for ever."""
    limits = dict.fromkeys(layout.topics.expiring, "retention.ms")
    for topic, limit in (limits | {layout.topics.state: "max.compaction.lag.ms"}).items():
        if not 0 <= int(layout.configs[topic][limit]) <= 365 * _DAY_MS:
            yield "FAIL", f"{topic} would keep an erased person for over a year. Lower its {limit}."
