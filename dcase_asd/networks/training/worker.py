"""What runs in a worker process. It imports nothing slow until it has stopped listening for Ctrl-C."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from dcase_asd.support.interruption import SIGNALS

_SETUPS_PER_TURN = 10  # a turn is at least so many times as long as it takes to get going


class Lines(NamedTuple):
    """Between the first process and its workers."""

    reports: Any  # a queue
    stop: Connection  # readable once the workers are to save their checkpoints
    life: Connection  # readable once the first process has gone, and with it the locks on the jobs' folders


_lines: Lines


def start(lines: Lines) -> None:
    global _lines
    _lines = lines
    for sign in SIGNALS:  # a terminal or a scheduler signals every process; the first one stops the others
        signal.signal(sign, signal.SIG_IGN)
    threading.Thread(target=_end_with_first_process, daemon=True).start()
    import dcase_asd.networks.training.loop  # noqa: F401


def is_ready() -> bool:
    return True


def take_turn(users_code: bytes, pickled_job: bytes, threads: int, seconds: float) -> bool:
    """Whether the job is finished. Otherwise it has a checkpoint."""
    import torch

    from dcase_asd.networks.training.loop import Trainer
    from dcase_asd.support.devices import torch_threads
    from dcase_asd.support.parallel import memory_kept

    _run_once(users_code)
    job, is_over = pickle.loads(pickled_job), turn_timer(seconds)
    with torch_threads(threads), memory_kept(), closing(Trainer(job, torch.device("cpu")).run()) as reports:
        for report in reports:
            if report:
                _lines.reports.put((job.folder, report))
            if is_over() or (report and _lines.stop.poll()):
                return False
    return True


def turn_timer(seconds: float) -> Callable[[], bool]:
    """Ask it after each step whether the turn is over."""
    start, end = time.monotonic(), None

    def is_over() -> bool:
        nonlocal end
        now = time.monotonic()
        end = end or now + (seconds and max(seconds, _SETUPS_PER_TURN * (now - start)))
        return now >= end

    return is_over


@cache
def _run_once(users_code: bytes) -> None:
    pickle.loads(users_code).run()


def _end_with_first_process() -> None:
    with suppress(OSError):  # which is how Windows tells it
        _lines.life.poll(None)
    os._exit(1)
