"""python -m benchmarks.generate FOLDER YEAR PART[,PART] TRAINING_CLIPS TEST_CLIPS [MACHINE ...]"""

import sys
from pathlib import Path

from dcase_asd import generate
from dcase_asd.challenge.editions import PARTS

if __name__ == "__main__":
    folder, year, parts, training, test, *machines = sys.argv[1:]
    generate(
        Path(folder),
        year,
        machines=machines,
        parts=[part for part in PARTS if part in parts.split(",")],
        seconds=10,
        training_clips=int(training),
        test_clips=int(test),
    )
