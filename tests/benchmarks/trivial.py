"""The worker and the command, with an encoder that costs nothing: all that is left is the rest."""

import numpy as np

from models.encoder_onnx import OnnxEncoder

VECTORS = np.random.default_rng(0).normal(0, 0.05, (4096, 384)).astype(np.float32)
OnnxEncoder.__call__ = lambda self, chunks: VECTORS[[sum(chunk) % 4096 for chunk in chunks]]


if __name__ == "__main__":
    from jobs.cli import main

    main()
else:
    from streams.worker import app as app
