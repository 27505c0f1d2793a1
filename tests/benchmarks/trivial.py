"""The worker and the command, encoding each text only once. Their texts repeat."""

from functools import cache

import numpy as np

from models.encoder_onnx import OnnxEncoder

once = cache(lambda encoder, chunk: encoder._encode(list(chunk)))
OnnxEncoder.__call__ = lambda self, chunks: np.concatenate([once(self, tuple(c)) for c in chunks])


if __name__ == "__main__":
    from jobs.cli import main

    main()
else:
    from streams.worker import app as app
