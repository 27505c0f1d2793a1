"""What the networks predict, in the order of their outputs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]

CHANGES = ("none", "switch", "escalation")
SEVERITIES = ("low", "moderate", "severe")
EMOTIONS = ("anger", "fear", "joy", "sadness", "neutral")
NO_CHANGE, SWITCH, ESCALATION = range(3)
LOW, MODERATE, SEVERE = range(3)
UNLABELLED = -1

# A post's signals are its mood (-1 to 1), then each emotion's probability, then each severity's.
MOOD = 0
EMOTION = slice(1, 1 + len(EMOTIONS))
SEVERITY = slice(EMOTION.stop, EMOTION.stop + len(SEVERITIES))
SIGNALS: int = SEVERITY.stop
