"""What a user could assemble in Watershed's place. Each only encodes."""

import time

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import AutoModel, RobertaConfig

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def sentence_transformers():
    return SentenceTransformer(MINILM, device="cpu").encode


def _tokenizer():
    tokenizer = Tokenizer.from_pretrained(MINILM)
    tokenizer.enable_truncation(256)  # As sentence-transformers does.
    tokenizer.no_padding()
    return tokenizer


def int8(pilot):
    """The same model in ONNX Runtime, sorted by length, at its best batch size on ``pilot``."""
    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    session, tokenizer = onnxruntime.InferenceSession(file), _tokenizer()

    def encode(texts, size):
        rows = sorted((found.ids for found in tokenizer.encode_batch_fast(texts)), key=len)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            mask = (ids > 0).astype(np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            yield (session.run(None, feed)[0] * mask[..., None]).sum(1) / mask.sum(1)[:, None]

    size = min((1, 4, 16, 32), key=lambda size: timed(list, encode(pilot, size)))
    return lambda texts: list(encode(texts, size))


def paper():
    """One RoBERTa-Large and six RoBERTa-Base passes. Random weights take as long as real ones."""
    large = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}
    base = AutoModel.from_config(RobertaConfig()).eval()
    models = [AutoModel.from_config(RobertaConfig(**large, intermediate_size=4096)).eval()]
    tokenizer = _tokenizer()

    @torch.inference_mode()
    def encode(texts):
        for found in tokenizer.encode_batch_fast(texts):
            for model in models + [base] * 6:
                model(torch.tensor([found.ids]))

    return encode
