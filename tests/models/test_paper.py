from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from models.bundle import ModelError
from models.labels import SIGNALS
from models.paper.features import PaperFeatures
from models.paper.network import PaperNetwork, PaperReader
from models.paper.profile import PaperProfile
from models.paper.word_vectors import WordVectors
from models.timeline import network_inputs
from models.timeline_torch import export
from tests.checkpoints import SCORES, SENTENCE_WIDTH, WORD_WIDTH


@pytest.fixture
def profile(checkpoints):
    names = [str(checkpoints / name) for name in ("words.vec", "sentences")]
    return PaperProfile(
        "multitask-score", *names, [checkpoints / f"classifier-{n}" for n in SCORES]
    )


def test_the_defaults_are_the_papers_checkpoints():
    vectors, sentences, *classifiers = PaperProfile().checkpoints
    assert (vectors, sentences) == (
        "wiki-news-300d-1M.vec",
        "sentence-transformers/nli-roberta-large",
    )
    assert [name.removeprefix("cardiffnlp/twitter-roberta-base-") for name in classifiers] == [
        "emoji", "emotion", "hate", "irony", "offensive", "sentiment",
    ]  # fmt: skip


def test_each_form_of_word_vectors_gives_one_mean_without_stop_words(checkpoints):
    binary = WordVectors(checkpoints / "words.bin")
    expected = (binary("tired") + binary("work")) / 2
    assert expected.any()
    for name in ("words.bin", "words.vec", "zipped.vec.zip", "zipped.vec"):
        assert np.allclose(
            WordVectors(checkpoints / name)("not tired at work."), expected, atol=1e-6
        )
    assert not WordVectors(checkpoints / "words.vec")("zzyzx").any()


def test_missing_or_damaged_word_vectors_are_named(checkpoints, tmp_path):
    with pytest.raises(ModelError, match="--word-vectors"):
        WordVectors(tmp_path / "absent.vec")
    lines = (checkpoints / "words.vec").read_text().splitlines(keepends=True)
    for name, content in (("short.vec", lines[:-1]), ("a.bin", lines), ("a.zip", lines)):
        (tmp_path / name).write_text("".join(content))
        with pytest.raises(ModelError, match=f"{name} is not a whole fastText file"):
            WordVectors(tmp_path / name)


def test_features_join_words_sentence_and_scores(profile):
    features = PaperFeatures(profile, "cpu")
    joined = features("So TIRED @sam https://example.org " + "again " * 600)
    assert len(joined) == WORD_WIDTH + SENTENCE_WIDTH + sum(SCORES)
    assert joined[-sum(SCORES) :].sum() == pytest.approx(len(SCORES))
    assert np.array_equal(features("So TIRED @sam https://example.org"), features("so tired @user"))
    assert not np.array_equal(features("tired"), features("not tired"))
    without = PaperFeatures(replace(profile, variant="multitask-attn"), "cpu")
    assert np.array_equal(without("tired"), features("tired")[: -sum(SCORES)])


def test_a_checkpoint_that_is_no_classifier_is_refused(profile, checkpoints):
    with pytest.raises(ModelError, match="not a trained classifier"):
        PaperFeatures(replace(profile, classifiers=[checkpoints / "bert"]), "cpu")


@pytest.mark.parametrize("attends", [False, True])
def test_the_reader_agrees_with_the_padded_network(attends):
    network = PaperNetwork(5, attends).eval()
    rng = np.random.default_rng(0)
    windows = [(rng.random((n, SIGNALS + 5), np.float32), np.zeros(n)) for n in (3, 122)]
    posts = pad_sequence([torch.tensor(network_inputs(*window)) for window in windows], True)
    with torch.no_grad():
        logits = network(posts, torch.tensor([[3], [122]]))
    for row, (signals, times) in enumerate(windows):
        [reading] = PaperReader(export(network))([(signals, times)])
        assert np.allclose(
            reading.change, logits.hindsight[row, : len(times)].softmax(1), atol=1e-5
        )
        assert np.allclose(reading.severity, logits.severity[row].softmax(0), atol=1e-5)
