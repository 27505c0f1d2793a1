"""Small checkpoints in the formats of the large ones, built with no download."""

import shutil
from dataclasses import replace

import fasttext
import torch
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaForSequenceClassification

from models.bundle import STARTER, Bundle
from models.encoder_torch import dequantise
from tests.posts import written

WORD_WIDTH, SENTENCE_WIDTH, SCORES = 12, 384, (4, 3)


def build(folder):
    starter = Bundle.load(STARTER)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=starter.tokenizer, pad_token="[PAD]")

    (folder / "text").write_text("\n".join(row["text"].lower() for row in written("diaries")))
    words = fasttext.train_unsupervised(
        str(folder / "text"), dim=WORD_WIDTH, minCount=1, bucket=1000, thread=1, verbose=0
    )
    words.save_model(str(folder / "words.bin"))
    lines = [f"{word} {' '.join(map(str, words[word]))} \n" for word in words.words]
    (folder / "words.vec").write_text(f"{len(lines)} {WORD_WIDTH}\n{''.join(lines)}")
    shutil.make_archive(folder / "zipped.vec", "zip", folder, "words.vec")

    first = {k: v for k, v in starter.encoder.items() if ".layer." not in k or ".layer.0." in k}
    dequantise(replace(starter.shape, layers=1), first).save_pretrained(folder / "bert")
    tokenizer.model_max_length = 128
    tokenizer.save_pretrained(folder / "bert")
    SentenceTransformer(str(folder / "bert"), device="cpu").save(str(folder / "sentences"))

    tokenizer.model_max_length = int(1e30)  # Like the paper's classifiers, it states no limit.
    torch.manual_seed(0)
    for labels in SCORES:
        config = RobertaConfig(
            vocab_size=len(tokenizer), hidden_size=8, num_hidden_layers=1, num_attention_heads=1,
            intermediate_size=8, max_position_embeddings=66, num_labels=labels,
        )  # fmt: skip
        RobertaForSequenceClassification(config).save_pretrained(folder / f"classifier-{labels}")
        tokenizer.save_pretrained(folder / f"classifier-{labels}")
    return folder


def paper_flags(folder):
    flags = ["--word-vectors", folder / "words.vec", "--sentence-encoder", folder / "sentences"]
    return flags + [x for n in SCORES for x in ("--classifier", folder / f"classifier-{n}")]
