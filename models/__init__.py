"""Text in, numbers out. Only the modules named ``*_torch`` and the recipe import torch."""

import os

# ONNX Runtime reports to its maker unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
