"""Text in, numbers out. Scoring with the default profile on a CPU imports no torch."""

import os

# ONNX Runtime reports to its maker unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
