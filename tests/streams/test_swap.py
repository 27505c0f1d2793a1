from dataclasses import replace

import pytest

from jobs import promotion
from models.encoder import Encoder
from models.model import Model
from storage.rows import Vectors
from streams import loading
from streams.loading import Serving, timeline_registry
from streams.settings import Settings
from tests.outside import wait_for
from tests.posts import CALM, HAPPY, SAD, SEVERE, diary, post


@pytest.fixture(scope="module")
def other_encoder(model):
    name = "embeddings.LayerNorm.bias"
    bundle = replace(
        model.bundle, encoder=model.bundle.encoder | {name: model.bundle.encoder[name] + 0.01}
    )
    return Model(bundle, Encoder(bundle, "cpu"))


def encoded_by(bench, model):
    return len(bench.store.rows(Vectors, "WHERE encoder_version = ?", [model.encode.version]))


def test_a_swap_raises_nothing_on_old_posts(bench, model):
    bench.play(*diary("ana", [CALM, CALM, SEVERE, CALM, CALM]))
    bench.model = model.with_thresholds(replace(model.thresholds, change=1e-6))
    alerts = bench.play(post("ana", 5, HAPPY, day=5))
    assert {post_id for post_id, _ in alerts} == {"5"}
    versions = bench.sql("SELECT model_version FROM scores ORDER BY timestamp")
    assert versions == [(model.version,)] * 5 + [(bench.model.version,)]


def test_another_encoder_reads_a_timeline_again_when_it_is_next_needed(make_bench, other_encoder):
    swapped, fresh = make_bench(tick_posts=2), make_bench(other_encoder)
    events = diary("ana", [HAPPY, HAPPY, CALM, HAPPY, CALM, SAD])
    swapped.play(*events[:-1], *diary("ben", [CALM, CALM]))
    swapped.model = other_encoder
    swapped.play(events[-1])
    assert encoded_by(swapped, other_encoder) == len(events)
    fresh.play(*events)
    last = "SELECT p_switch, p_escalation, mood FROM scores WHERE post_id = '5'"
    assert swapped.sql(last) == fresh.sql(last)


@pytest.mark.parametrize("change", [{"type": "delete"}, {"text": ""}], ids=["deletion", "edit"])
def test_an_old_post_that_comes_back_into_a_window_is_read_again(make_bench, other_encoder, change):
    bench = make_bench(window_posts=3)
    bench.play(*diary("ana", [CALM] * 6))
    bench.model = other_encoder
    bench.play(post("ana", 6, CALM, day=6))
    bench.play(post("ana", 7, CALM, day=7))
    bench.play(*(post("ana", n, CALM, day=n) | change for n in range(3, 8)))
    bench.play(post("ana", 8, CALM, day=8))
    assert encoded_by(bench, other_encoder) == len(bench.store.rows(Vectors)) == 4


def test_a_severe_post_does_not_wait_for_re_encoding(make_bench, other_encoder):
    bench = make_bench(tick_posts=4)
    bench.play(*diary("ana", [CALM] * 40), *diary("ben", [CALM] * 40))
    bench.model = other_encoder
    bench.ingest(*(post("ana", n, CALM, day=n) for n in range(40, 45)), post("ben", 40, SEVERE, 40))
    assert [task.post_id for task in bench.monitor.score()] == ["40"]
    assert ("ben", "severe") in {(alert.user_id, alert.label) for alert in bench.alerts}
    assert encoded_by(bench, other_encoder) <= 5
    bench.drain()
    assert bench.sql("SELECT count(*) FROM scores") == [(86,)]


def test_someone_erased_while_waiting_stays_erased(make_bench, other_encoder):
    bench = make_bench(tick_posts=4)
    bench.play(*diary("ana", [CALM] * 20))
    bench.model = other_encoder
    bench.ingest(post("ana", 20, day=20), post("ben", 0))
    bench.monitor.score()
    bench.play({"type": "forget", "user_id": "ana"})
    assert bench.sql("SELECT user_id FROM scores") == [("ben",)]
    assert len(bench.store.rows(Vectors)) == 1


@pytest.mark.parametrize("damage", ["flipped", "cut", "format"])
def test_a_damaged_model_is_refused_and_the_old_one_serves(
    tmp_path, model, monkeypatch, caplog, damage
):
    monkeypatch.setattr(loading, "_POLL_SECONDS", 0)
    settings = Settings(data=tmp_path / "data", device="cpu")
    serving, registry = Serving(settings), timeline_registry(settings)
    good, bad = (replace(model.bundle, name=name) for name in ("good", "bad"))
    good.save(tmp_path / "good")
    promotion.promote(settings, str(tmp_path / "good"), force=False)
    wait_for(lambda: serving().version == good.version, 10)

    promotion.enlist(registry, bad)
    file = registry.folder(bad.version) / (
        "model.json" if damage == "format" else "heads.safetensors"
    )
    content = file.read_bytes()
    file.write_bytes(
        {
            "flipped": content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
            "cut": content[:100],
            "format": content.replace(b'"format": 2', b'"format": 99'),
        }[damage]
    )
    registry.promote(bad.version, None)
    wait_for(lambda: serving() and serving.refused, 10)
    assert serving().version == Serving(settings).model.version == good.version
    assert f"Refused the model {bad.version}" in caplog.text
