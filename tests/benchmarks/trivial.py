"""The worker with an encoder that costs nothing, which lays bare the cost of all the rest."""

import numpy as np

from models.encoder_onnx import OnnxEncoder
from streams.worker import app as app

VECTORS = np.random.default_rng(0).normal(0, 0.05, (4096, 384)).astype(np.float32)
OnnxEncoder.__call__ = lambda self, chunks: VECTORS[[sum(chunk) % 4096 for chunk in chunks]]
