"""Seconds per clip from WAV files to log-mel features: ours, then a warm librosa loop.

python -m benchmarks.features FOLDER
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np

from dcase_asd.data.dataset import Segment
from dcase_asd.features.extraction import extract
from dcase_asd.features.log_mel import LogMel
from dcase_asd.support.progress import SILENT


def ours(paths: list[Path]) -> None:
    for _ in extract(LogMel(), [Segment(path) for path in paths], "cpu", SILENT):
        pass


def with_librosa(paths: list[Path]) -> None:
    for path in paths:
        samples, rate = librosa.load(path, sr=None)
        power = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=512, n_mels=128)
        10 * np.log10(np.maximum(power, sys.float_info.epsilon))


def seconds_per_clip(function: Callable[[list[Path]], None], paths: list[Path]) -> float:
    function(paths[:20])
    start = time.perf_counter()
    function(paths)
    return (time.perf_counter() - start) / len(paths)


if __name__ == "__main__":
    clips = sorted(Path(sys.argv[1]).glob("*.wav"))
    print(seconds_per_clip(ours, clips), seconds_per_clip(with_librosa, clips))
