"""The encoder on CUDA, beside sentence-transformers in half precision. Needs only ``models/``.

python -m tests.benchmarks.cuda POSTS.csv [PEER_FOLDER]
"""

import csv
import sys
import time
from pathlib import Path
from statistics import median

import torch
from sentence_transformers import SentenceTransformer

from models.model import Model


def posts_a_second(encode, texts):
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        encode(texts)
        seconds.append(time.perf_counter() - start)
    return len(texts) / median(seconds[1:])


def main(posts, peer_name="sentence-transformers/all-MiniLM-L6-v2"):
    with Path(posts).open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    peer = SentenceTransformer(peer_name, device="cuda").half()
    peer.max_seq_length = 256  # The checkpoint's own setting, which a bare folder lacks.
    theirs = max(
        posts_a_second(lambda batch, size=size: peer.encode(batch, batch_size=size), texts)
        for size in (32, 256, 1024)
    )
    ours = posts_a_second(Model.load(device="cuda").encode, texts)
    print(f"{torch.cuda.get_device_name()}, {len(texts):,} posts")
    print(f"sentence-transformers, best batch size: {theirs:,.0f} posts/s")
    print(f"Watershed's encoder: {ours:,.0f} posts/s, {ours / theirs:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
