"""Runs a network in ONNX Runtime, from its graph as text and its weights as arrays.

Building the graph at start-up keeps one set of weights in a model folder, and keeps torch (2.5 s
and 500 MB to import) out of a CPU worker.
"""

import re

import numpy as np
import onnx
import onnxruntime

from models.bundle import Weights

_HEADER = '<ir_version: 9, opset_import: ["": 18, "com.microsoft": 1]>'


def open_session(graph: str, weights: Weights) -> onnxruntime.InferenceSession:
    """A single-threaded session, which many threads may call at once.

    The graph names a weight in double quotes.
    """
    model = onnx.parser.parse_model(_HEADER + graph)
    for name in dict.fromkeys(re.findall(r'"([\w.]+)"', graph)):
        if name in weights:
            array = np.ascontiguousarray(weights[name])
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of input.
    return onnxruntime.InferenceSession(
        model.SerializeToString(),
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # Its kernel is slower than the two it joins.
    )
