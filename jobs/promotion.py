"""Changing the current model by hand."""

from functools import partial
from pathlib import Path

from jobs.nightly.cards import card_of
from models import gate
from models.bundle import STARTER, Bundle, ModelError
from models.registry import KINDS, Kind, Record, Registry, version_of
from streams.loading import load_model, load_version, timeline_registry, tried_out
from streams.settings import Settings


def enlist(registry: Registry, bundle: Bundle) -> None:
    """Keep a model that was not retrained here, so that a rollback can always reach it."""
    record = Record(bundle.version, origin="bundled" if bundle.name == "starter" else "imported")
    registry.add(record, bundle.save, card_of(record))


def promote(settings: Settings, name: str, force: bool) -> str:
    """``name`` is a version, a model folder or ``starter``. Returns the version."""
    settings.folder.create()
    if registry := _holding(settings, name):
        record = registry.record(version := name)
        _check_whole(settings, registry, version)
        _refuse_unless(force, version, record.objections if record else [])
    elif name == "starter" or Path(name).is_dir():
        registry = timeline_registry(settings)
        model = tried_out(Bundle.load(STARTER if name == "starter" else Path(name)), settings)
        _refuse_unless(force, name, list(gate.check_must_alert(model)))
        enlist(registry, model.bundle)
        version = model.bundle.version
    else:
        raise ModelError(f"{name} is neither a version nor a folder. See: watershed models list")
    before = None
    if registry.kind == "timeline" and not registry.state().served:
        enlist(registry, serving := load_model(settings).bundle)
        before = serving.version
    registry.promote(version, before)
    return version


def rollback(settings: Settings, version: str | None, kind: Kind) -> str:
    settings.folder.create()
    registry = _holding(settings, version) or Registry(settings.folder.registry, kind)
    return registry.rollback(version, partial(_check_whole, settings, registry))


def _holding(settings: Settings, version: str | None) -> Registry | None:
    registries = (Registry(settings.folder.registry, kind) for kind in KINDS)
    return next((registry for registry in registries if registry.record(version)), None)


def _check_whole(settings: Settings, registry: Registry, version: str) -> None:
    if registry.kind == "timeline":
        load_version(version, settings)
    elif version_of(registry.folder(version), "hierarchy") != version:
        raise ModelError(f"The files of {version} have changed since it was registered.")


def _refuse_unless(force: bool, name: str, objections: list[str]) -> None:
    if objections and not force:
        raise ModelError(f"The gate refuses {name}. {' '.join(objections)} To overrule it: --force")
