import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from models.bundle import STARTER, Bundle, ModelError
from models.encoder import pick_device
from models.encoder_onnx import OnnxEncoder
from models.encoder_torch import TorchEncoder
from models.labels import LOW, MOOD, SEVERITY, SIGNALS, SWITCH
from models.labels import SEVERE as SEVERE_LEVEL
from models.legibility import why_unreadable
from models.model import Model
from models.text import Chunker, normalise
from models.timeline import DAY, TimelineReader, WindowLimits, network_inputs
from models.timeline_torch import TimelineNetwork, load
from tests.posts import CALM, HAPPY, SAD, SEVERE, written


@pytest.fixture(scope="module")
def bundle():
    return Bundle.load(STARTER)


def test_the_starter_is_small_and_holds_no_pickle():
    files = list(STARTER.iterdir())
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    assert sum(file.stat().st_size for file in files) <= 25e6


def test_scoring_on_a_cpu_imports_no_torch_and_sends_no_telemetry():
    script = (
        "import os, sys; from models.model import Model; Model.load(device='cpu').encode(['hi']);"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    env = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"False 1\n"


def test_mood_follows_the_text(model):
    happy, calm, sad = (post.signals[MOOD] for post in model.encode([HAPPY, CALM, SAD]))
    assert 1 >= happy > 0.5 > calm > -0.5 > sad >= -1


def test_a_post_is_encoded_alike_in_any_batch(model):
    texts = [row["text"] for row in written("risk")[:60]]
    for text, together in zip(texts, model.encode(texts), strict=True):
        [alone] = model.encode([text])
        assert alone.vectors.tobytes() == together.vectors.tobytes()
        assert alone.signals.tobytes() == together.signals.tobytes()


def test_a_long_post_takes_the_severity_of_its_worst_chunk(model):
    everyday = " ".join(row["text"] for row in written("diaries")[:150])
    harmless, buried = model.encode([" ".join([CALM] * 300), f"{everyday} {SEVERE}"])
    assert len(buried.vectors) > 10
    assert (harmless.severity, buried.severity) == (LOW, SEVERE_LEVEL)


@pytest.mark.parametrize("words", [1, 126, 127, 228, 229, 5000])
def test_chunks_cover_every_token_and_fit(bundle, words):
    vocabulary = [w for w in sorted(bundle.tokenizer.get_vocab()) if w.isascii() and w.isalpha()]
    text = " ".join(vocabulary[:words])
    [chunks] = Chunker(bundle.tokenizer, 128)([text])
    assert max(map(len, chunks)) <= 128
    assert {t for chunk in chunks for t in chunk} == set(bundle.tokenizer.encode(text).ids)


def test_onnx_and_torch_encoders_agree(bundle):
    texts = [row["text"] for row in written("everyday")[:20]]
    chunks = [post[0] for post in Chunker(bundle.tokenizer, 128)(texts)]
    int8 = torch.tensor(OnnxEncoder(bundle.shape, bundle.encoder)(chunks))
    full = torch.tensor(TorchEncoder(bundle.shape, bundle.encoder, "cpu")(chunks))
    assert torch.cosine_similarity(int8, full).min() > 0.99


def test_onnx_and_padded_torch_timelines_agree(bundle, model):
    network = load(TimelineNetwork(), bundle.timeline)
    rng = np.random.default_rng(0)
    windows = [(rng.random((n, SIGNALS), np.float32), np.arange(n) * DAY) for n in (1, 7, 122)]
    posts = pad_sequence([torch.tensor(network_inputs(*window)) for window in windows], True)
    with torch.no_grad():
        change, live, _, severity = network(posts, torch.tensor([[1], [7], [122]]))
    signals, times = windows[1]
    for end in range(1, 8):
        as_last = model.read([(signals[:end], times[:end])])[0].change[-1]
        assert np.allclose(as_last, live[1, end - 1].softmax(-1), atol=1e-4)
    for row, reading in enumerate(model.read(windows)):
        assert np.allclose(
            reading.change, change[row, : len(windows[row][0])].softmax(-1), atol=1e-4
        )
        assert np.allclose(reading.severity, severity[row].softmax(-1), atol=1e-4)
        assert reading.attention.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_window_is_read_alike_in_any_batch(model, threads):
    rng = np.random.default_rng(0)
    lengths = rng.permutation([*rng.integers(1, 123, 300), *[1, 2, 122] * 40])
    windows = [
        (rng.random((n, SIGNALS), np.float32), rng.random(n).cumsum() * DAY) for n in lengths
    ]
    read = TimelineReader(model.bundle.timeline, threads)
    for window, together in zip(windows, read(windows), strict=True):
        [alone] = model.read([window])
        assert all(map(np.array_equal, alone, together))


def test_a_window_is_bounded_by_posts_and_by_days():
    assert WindowLimits().start([0.0] * 200, 199) == 78
    assert WindowLimits().start([day * DAY for day in range(200)], 199) == 139


def test_normalising():
    text = "I\u2019m  NOT ok @Sam_1 see https://example.org/a?b=1 me@example.org"
    assert normalise(text) == "i'm not ok @user see me@example.org"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", "empty"),
        ("https://example.org/a", "only_a_link"),
        ("@sam ... \N{CRYING FACE}", "no_words"),
        ("Hoy fue un día tranquilo, salí a caminar con mi hermana", "other_language"),
        ("Ich kann nicht mehr", "other_language"),
        ("我今天很难过", "other_language"),
        ("Hoy fue un día tranquilo, salí a caminar con mi hermana. I want to die", None),
        ("kms", None),
        ("ugh sorry ya gotta go lol", None),
        ("fine\x00\x07 thanks", None),
    ],
)
def test_which_posts_are_unreadable(text, reason):
    assert why_unreadable(text) == reason


def test_no_written_disclosure_is_taken_for_unreadable():
    assert [row["text"] for row in written("risk") if why_unreadable(row["text"])] == []


def test_a_saved_model_keeps_its_version(bundle, tmp_path):
    bundle.save(tmp_path)
    assert Bundle.load(tmp_path).version == bundle.version


def test_a_model_of_format_1_opens(tmp_path):
    """The samples are never written again. The encoder's file has the same form, and is large."""
    folder = shutil.copytree(STARTER, tmp_path / "model")
    shutil.copytree(Path(__file__).with_name("version_1"), folder, dirs_exist_ok=True)
    old = Model.load(folder, "cpu")
    assert (old.thresholds.change, old.thresholds.moderate) == (0.6, 0.3)
    signals = np.zeros((6, SIGNALS), np.float32)
    signals[:, MOOD], signals[:, SEVERITY] = [0.7] * 5 + [-0.7], [1, 0, 0]
    [reading] = old.read([(signals, np.arange(6) * DAY)])
    assert old.thresholds.changes_of(reading.change)[-1] == SWITCH
    assert len(old.encode([CALM])) == 1


def test_a_broken_or_newer_model_is_refused(tmp_path):
    folder = shutil.copytree(STARTER, tmp_path / "model")
    (folder / "timeline.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="not a whole model folder"):
        Bundle.load(folder)
    (folder / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(ModelError, match="format 3"):
        Bundle.load(folder)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_a_missing_gpu_is_an_error():
    with pytest.raises(ModelError, match="no CUDA device"):
        pick_device("cuda")
