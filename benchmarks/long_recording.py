"""Write a hum in noise, at 48 kHz in stereo, as a .wav or a .flac file.

python -m benchmarks.long_recording FILE MINUTES SEED
"""

import sys

import numpy as np
import soundfile

_RATE = 48_000

if __name__ == "__main__":
    path, minutes, seed = sys.argv[1:]
    random = np.random.default_rng(int(seed))
    hum = (3000 * np.sin(2 * np.pi * 200 * np.arange(60 * _RATE) / _RATE)).astype(np.int16)[:, None]
    with soundfile.SoundFile(path, "w", _RATE, 2, "PCM_16", format="RF64" if path.endswith(".wav") else None) as file:
        for _ in range(int(minutes)):
            file.write(hum + (np.frombuffer(random.bytes(4 * len(hum)), np.int16).reshape(-1, 2) >> 5))
