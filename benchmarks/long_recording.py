"""Write hours of a hum in noise, at 48 kHz in stereo.

python -m benchmarks.long_recording FILE HOURS SEED
"""

import sys

import numpy as np
import soundfile

_RATE = 48_000

if __name__ == "__main__":
    random = np.random.default_rng(int(sys.argv[3]))
    hum = (3000 * np.sin(2 * np.pi * 200 * np.arange(60 * _RATE) / _RATE)).astype(np.int16)[:, None]
    with soundfile.SoundFile(sys.argv[1], "w", _RATE, 2, "PCM_16", format="RF64") as file:
        for _ in range(60 * int(sys.argv[2])):
            file.write(hum + (np.frombuffer(random.bytes(4 * len(hum)), np.int16).reshape(-1, 2) >> 5))
