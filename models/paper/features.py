"""A post as the paper reads it: word vectors, Sentence-BERT and the classifiers' scores, joined."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from models.bundle import ModelError
from models.labels import Floats
from models.paper.profile import PaperProfile
from models.paper.word_vectors import WordVectors
from models.text import normalise


class PaperFeatures:
    """One post a call, so that no batch can move its features."""

    def __init__(self, profile: PaperProfile, device: str) -> None:
        logging.disable_progress_bar()
        word_vectors, sentence_encoder, *classifiers = profile.checkpoints
        self._words = WordVectors(Path(word_vectors))
        with _loading(sentence_encoder, "--sentence-encoder"):
            self._sentences = SentenceTransformer(sentence_encoder, device=device)
        self._classifiers = [_Classifier(name, device) for name in classifiers]
        self._turn = threading.Lock()  # A tokenizer can't be set to truncate by two threads.
        self.score_count = sum(classifier.labels for classifier in self._classifiers)
        self.width = len(self("a"))

    @torch.inference_mode()
    def __call__(self, text: str) -> Floats:
        text = normalise(text)
        with self._turn:
            sentence = self._sentences.encode(text, show_progress_bar=False)
            scores = [classifier(text) for classifier in self._classifiers]
        return np.concatenate([self._words(text), sentence, *scores], dtype=np.float32)


class _Classifier:
    def __init__(self, name: str, device: str) -> None:
        with _loading(name, "--classifier"):
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            self._model, notes = AutoModelForSequenceClassification.from_pretrained(
                name, output_loading_info=True
            )
        if notes["missing_keys"]:  # They would be drawn at random, anew at each start.
            raise ModelError(f"{name} is not a trained classifier. Name another with --classifier.")
        self._model.to(device).eval()
        self.labels: int = self._model.config.num_labels
        # The paper's tokenizers state no limit, and RoBERTa keeps two positions for itself.
        self._limit = self._model.config.max_position_embeddings - 2

    def __call__(self, text: str) -> Floats:
        tokens = self._tokenizer(text, truncation=True, max_length=self._limit, return_tensors="pt")
        scores: Floats = (
            self._model(**tokens.to(self._model.device)).logits[0].softmax(0).numpy(force=True)
        )
        return scores


@contextmanager
def _loading(name: str, flag: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{name} can't be loaded: {str(error).splitlines()[0]} To train with another model or "
            f"a local folder, use {flag}."
        ) from None
