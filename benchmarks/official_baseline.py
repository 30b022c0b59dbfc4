"""Timing a checkout of nttcslab/dcase2023_task2_baseline_ae. It runs in a copy, so the checkout stays as it is."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import Measurement, wait_for_peak_gb

_EPOCHS = 3


def baseline_epoch(checkout: Path, python: str, machine_folder: Path, scratch: Path) -> Measurement:
    """The mean time of its epochs after the first, on one machine type of 2023."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(checkout, scratch, ignore=shutil.ignore_patterns(".*", "data", "models", "results"))
    raw = scratch / "data/dcase2023t2/dev_data/raw"
    raw.mkdir(parents=True)
    (raw / machine_folder.name).symlink_to(machine_folder.resolve())
    command = [python, "-u", "train.py", f"--dataset=DCASE2023T2{machine_folder.name}", "--dev", "--train_only"]
    log = scratch / "errors.log"
    with log.open("w") as errors:
        process = subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, stderr=errors, text=True)
    ends = []
    for line in process.stdout or ():
        if line.startswith("====> Epoch"):
            ends.append(time.perf_counter())
        if len(ends) == _EPOCHS:
            process.kill()
            break
    peak = wait_for_peak_gb(process)
    if len(ends) < _EPOCHS:
        sys.exit(f"The baseline stopped early. Are its requirements installed for {python}?\n{log.read_text()[-2000:]}")
    shutil.rmtree(scratch)
    return Measurement((ends[-1] - ends[0]) / (_EPOCHS - 1), peak, "")
