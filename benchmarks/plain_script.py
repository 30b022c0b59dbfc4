"""What one would write without a toolkit: librosa's mel spectrogram, its mean, and the nearest neighbour.

python -m benchmarks.plain_script DEV_DATA
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import librosa
import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from dcase_asd.support.parallel import core_count


def embedding(path: Path) -> NDArray[np.float32]:
    samples, rate = librosa.load(path, sr=None)
    power = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=512, n_mels=128)
    return librosa.power_to_db(power).mean(axis=1)


if __name__ == "__main__":
    with ThreadPoolExecutor(core_count()) as pool, threadpool_limits(1):
        for machine in sorted(Path(sys.argv[1]).glob("*/")):
            train, test = ([*pool.map(embedding, sorted(machine.glob(f"{part}/*.wav")))] for part in ("train", "test"))
            print(machine.name, NearestNeighbors(n_neighbors=1).fit(train).kneighbors(test)[0].mean())
