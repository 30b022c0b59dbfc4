"""Timing whole commands. Peak memory needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple


class Measurement(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def wait_for_peak_gb(process: "subprocess.Popen[str]") -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(command: Sequence[object]) -> Measurement:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        peak = wait_for_peak_gb(
            process := subprocess.Popen([*map(str, command)], stdout=output, stderr=errors, text=True)
        )
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Measurement(seconds, peak, output.read())


def module(name: str, *arguments: object) -> Measurement:
    return measure([sys.executable, "-m", name, *arguments])


def show(work: str, ours: str, peak_gb: float | None = None, against: str = "") -> None:
    print(f"| {work} | {ours} | {'' if peak_gb is None else f'{peak_gb:.2f} GB'} | {against} |", flush=True)


def show_time(work: str, took: Measurement) -> None:
    show(work, f"{took.seconds:.2f} s", took.peak_gb)
