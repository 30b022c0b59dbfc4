"""Worker processes that train on the CPU. They are started afresh, and need neither `fork` nor the main script."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from dcase_asd.networks.training.jobs import Job
from dcase_asd.networks.training.session import Session
from dcase_asd.support.errors import UserError
from dcase_asd.support.plugins.loading import UsersCode

SECONDS_PER_TURN = 3.0
# glibc hands large blocks straight back to the kernel, and zeroing them again can take half of a step.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_TOP_PAD_": str(2**26)}
_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "import dcase_asd.networks.training.worker as w; w.main()"
)


def can_be_sent(jobs: Sequence[Job]) -> bool:
    """A network from a notebook may refer to something that cannot be copied, such as an open file."""
    try:
        cloudpickle.dumps([job.components for job in jobs])
    except Exception:
        return False
    return True


@dataclass(eq=False)
class _Worker:
    process: "subprocess.Popen[bytes]"
    is_ready: bool = False
    job: Job | None = None
    turn_ends: float = 0.0

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # its reader reports that it has ended
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()


class WorkerPool:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._workers: list[_Worker] = []
        self._messages: SimpleQueue[tuple[_Worker, str, Any]] = SimpleQueue()

    def start(self, count: int) -> None:
        """Returns at once. Calling it again does nothing."""
        environment = _KEEP_MEMORY | os.environ | {"OMP_NUM_THREADS": str(self._threads)}
        for _ in range(0 if self._workers else count):
            # In a session of their own, so that Ctrl-C reaches only this process, which then pauses them.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                env=environment, start_new_session=True,
            )  # fmt: skip
            self._workers.append(worker := _Worker(process))
            threading.Thread(target=self._listen, args=[worker], daemon=True).start()

    def is_ready(self) -> bool:
        return not self._messages.empty()

    def train(self, jobs: Sequence[Job], session: Session) -> None:
        """The last jobs take turns where they do not divide among the workers, so that no core idles at the end."""
        waiting = deque(jobs)
        while any(worker.job for worker in self._workers) or (waiting and not session.stop.is_set()):
            for worker in self._workers:
                is_turn_over = 0 < len(waiting) < len(self._workers) and time.monotonic() > worker.turn_ends
                if worker.job and (session.stop.is_set() or is_turn_over):
                    worker.send(None)
                    worker.turn_ends = float("inf")
                elif worker.is_ready and not worker.job and waiting and not session.stop.is_set():
                    worker.job, worker.turn_ends = waiting.popleft(), time.monotonic() + SECONDS_PER_TURN
                    worker.send(cloudpickle.dumps(worker.job))
            with suppress(Empty):
                self._take(*self._messages.get(timeout=0.1), waiting, session)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
            worker.process.wait()

    def _take(self, worker: _Worker, kind: str, value: Any, waiting: deque[Job], session: Session) -> None:
        job = worker.job
        if kind == "error":
            raise value
        if kind == "report" and job:
            session.report(job, value)
            return
        worker.is_ready, worker.job = True, None
        if kind == "paused" and job:
            waiting.append(job)
        elif job:
            session.finish(job, value)

    def _listen(self, worker: _Worker) -> None:
        assert worker.process.stdout
        worker.send(sys.path)
        worker.send((self._threads, UsersCode.here()))
        with worker.process.stdout as messages:
            try:
                while True:
                    kind, value = pickle.load(messages)
                    self._messages.put((worker, kind, value))
            except Exception:
                error = UserError(
                    f"A training process ended with status {worker.process.wait()}, perhaps because the memory "
                    "ran out. Lower the batch size, or the cores in use with OMP_NUM_THREADS. Finished models are kept."
                )
                self._messages.put((worker, "error", error))
