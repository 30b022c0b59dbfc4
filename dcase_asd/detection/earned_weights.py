"""How much a network counts in a fusion with `weights: earned`. Only training clips decide it."""

import math

from dcase_asd.detection.records import DetectorRecord

FEWEST_CLIPS = 100  # of a section; with fewer, a network is not trained for it
_ENOUGH_CLASSES = 8


def earned_share(record: DetectorRecord) -> float:
    """From 0 to 1. A network earns its weight by telling many classes apart, in clips that it has not seen."""
    if len(record.classes) < 2:
        return 1.0
    guessing = math.log(len(record.classes))  # the cross-entropy of a network that knows nothing
    skill = max(0.0, 1 - record.history[-1].validation_loss / guessing)
    return skill * min(1.0, guessing / math.log(_ENOUGH_CLASSES))
