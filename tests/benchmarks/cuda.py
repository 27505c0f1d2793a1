"""The models on CUDA, beside sentence-transformers in half precision.

It needs only ``models/``, and downloads nothing: the peer is all-MiniLM-L6-v2's shape with random
weights, which take as long.

python -m tests.benchmarks.cuda [DEVICE [POSTS]]
"""

import random
import sys
import tempfile
import time
from functools import partial
from statistics import median

import numpy as np
from sentence_transformers import SentenceTransformer
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

from models.model import Model
from models.recipe.corpus import written


def posts_a_second(work, texts):
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        work(texts)
        seconds.append(time.perf_counter() - start)
    return len(texts) / median(seconds[1:])


def peer_of(model, device):
    shape = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=model.bundle.tokenizer, pad_token="[PAD]")
    with tempfile.TemporaryDirectory() as folder:
        BertModel(BertConfig(**shape)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        peer = SentenceTransformer(folder, device=device)
    peer.max_seq_length = 256
    return peer.half() if device == "cuda" else peer


def main(device="cuda", count=20_000):
    rng, parts = random.Random(0), [example.text for example in written()]
    texts = [" ".join(" ".join(rng.sample(parts, 12)).split()[:80]) for _ in range(int(count))]
    model, days = Model.load(device=device), np.arange(len(texts)) * 86_400.0

    def with_timelines(window, texts):
        signals = np.array([post.signals for post in model.encode(texts)])
        spans = (slice(max(0, end - window), end) for end in range(1, len(signals) + 1))
        model.read([(signals[span], days[span]) for span in spans])

    peer = peer_of(model, device)
    theirs = max(
        posts_a_second(lambda batch, size=size: peer.encode(batch, batch_size=size), texts)
        for size in (256, 1024)
    )
    print(f"{len(texts):,} posts of 80 words on {device}")
    print(f"sentence-transformers, at its best batch size: {theirs:,.0f} posts/s")
    works = {f"With the Bi-LSTM on {n} posts": partial(with_timelines, n) for n in (20, 122)}
    for name, work in ({"The encoder": model.encode} | works).items():
        ours = posts_a_second(work, texts)
        print(f"{name}: {ours:,.0f} posts/s, {ours / theirs:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
