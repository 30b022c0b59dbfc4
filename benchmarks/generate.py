"""python -m benchmarks.generate FOLDER YEAR TRAINING_CLIPS TEST_CLIPS [MACHINE ...]"""

import sys
from pathlib import Path

from dcase_asd import generate

if __name__ == "__main__":
    folder, year, training, test, *machines = sys.argv[1:]
    generate(
        Path(folder),
        year,
        machines=machines,
        parts=["dev"],
        seconds=10,
        training_clips=int(training),
        test_clips=int(test),
    )
