"""Training an edition's models at once: in threads on a CPU, and on streams of one GPU."""

import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import torch

from dcase_asd.devices import torch_threads
from dcase_asd.networks.specs import NetworkSpec
from dcase_asd.parallel import core_count
from dcase_asd.progress import Progress, Task
from dcase_asd.training.jobs import Job
from dcase_asd.training.loop import Trainer, TrainingFailedError

Steps = Generator[None, None, None]

_SECONDS_PER_TURN = 0.5
_MOST_STREAMS = 8
_MEMORY_SHARE_FOR_FEATURES = 0.5


def train_networks(
    jobs: Sequence[Job], device: torch.device, progress: Progress, *, planned: Sequence[NetworkSpec]
) -> list[str]:
    """Returns a message for each job that failed.

    :param planned: the networks of these jobs and of those already finished. They fix the threads of each, and with
        that the order of its sums, so that a resumed command gives the same bytes.
    """
    workers = min(core_count(), len(planned)) if device.type == "cpu" else 1
    threads = core_count() // workers if any(spec.gains_from_threads for spec in planned) else 1
    with progress.task("All models", len(jobs)) as overall, torch_threads(threads):
        session = _Session(device, progress, overall)
        if device.type == "cuda":
            _on_streams(jobs, session)
        else:
            _in_threads(jobs, session, workers)
    return sorted(session.failures)


@dataclass
class _Session:
    device: torch.device
    progress: Progress
    overall: Task
    failures: list[str] = field(default_factory=list)
    shares_done: dict[Path, float] = field(default_factory=dict)

    def steps(self, job: Job, *, resident: bool = True) -> Steps:
        try:
            with (
                self.progress.task(job.title, job.training.epochs) as task,
                closing(Trainer(job, self.device, resident=resident).run()) as reports,
            ):
                for report in reports:
                    if report:
                        task.update(report.epochs, report.status)
                        self._count(job, report.epochs / job.training.epochs)
                    yield
        except TrainingFailedError as error:
            self.failures.append(str(error))
        job.examples.features.release()
        self._count(job, 1)

    def _count(self, job: Job, share: float) -> None:
        self.shares_done[job.folder] = share
        self.overall.update(sum(self.shares_done.copy().values()))


def _in_threads(jobs: Sequence[Job], session: _Session, workers: int) -> None:
    """Models that do not divide among the workers take turns with the first ones, so that no core idles at the end."""
    waiting = deque(session.steps(job) for job in sorted(jobs, key=lambda job: -job.examples.features.nbytes))
    everything = list(waiting)
    started = deque(waiting.popleft() for _ in range(min(len(jobs), workers + len(jobs) % workers)))
    stop, lock = threading.Event(), threading.Lock()

    def work() -> None:
        while not stop.is_set():
            with lock:
                if not (started or waiting):
                    return
                steps = (started or waiting).popleft()
            turn_ends = time.monotonic() + _SECONDS_PER_TURN
            for _ in steps:
                if stop.is_set() or time.monotonic() > turn_ends:
                    started.append(steps)
                    break

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(work) for _ in range(workers)]):
            future.result()
    finally:  # Ctrl-C reaches only this thread, so each model stops between two steps and saves a checkpoint
        stop.set()
        pool.shutdown()
        for steps in everything:
            steps.close()


def _on_streams(jobs: Sequence[Job], session: _Session) -> None:
    """Queue a step of each model in turn. A model starts when its features fit beside those already there."""
    budget = _MEMORY_SHARE_FOR_FEATURES * torch.cuda.mem_get_info(session.device)[0]
    waiting, idle = list(jobs), [torch.cuda.Stream(session.device) for _ in range(_MOST_STREAMS)]
    active: list[tuple[Steps, torch.cuda.Stream, int]] = []
    first_stream = torch.cuda.current_stream(session.device)
    try:
        while waiting or active:
            if waiting and idle:
                size = waiting[0].examples.features.nbytes
                if not active or size + sum(other for _, _, other in active) <= budget:
                    active.append((session.steps(waiting.pop(0), resident=size <= budget), idle.pop(), size))
            for lane in list(active):
                steps, stream, _ = lane
                torch.cuda.set_stream(stream)
                try:
                    next(steps)
                except StopIteration:
                    active.remove(lane)
                    idle.append(stream)
    finally:
        for steps, stream, _ in active:
            torch.cuda.set_stream(stream)
            steps.close()
        torch.cuda.set_stream(first_stream)
