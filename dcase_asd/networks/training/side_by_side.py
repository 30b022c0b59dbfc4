"""Training an edition's models at once: in worker processes on a CPU, and on streams of one GPU."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing

import torch

from dcase_asd.networks.specs import NetworkSpec
from dcase_asd.networks.training.jobs import Job
from dcase_asd.networks.training.session import Session
from dcase_asd.networks.training.streams import train_on_streams
from dcase_asd.networks.training.workers import WorkerPool, can_be_sent
from dcase_asd.support.devices import torch_threads
from dcase_asd.support.interruption import interruption_deferred
from dcase_asd.support.parallel import core_count
from dcase_asd.support.progress import Progress

SECONDS_BEFORE_WORKERS = 3.0  # starting them takes about as long, so shorter work is not worth it
VALUES_FOR_WORKERS = 60e6  # so many feature values, over all epochs, take any built-in network longer than that


def train_networks(
    jobs: Sequence[Job], device: torch.device, progress: Progress, *, planned: Sequence[NetworkSpec]
) -> list[str]:
    """Returns a message for each job that failed.

    :param planned: the networks of these jobs and of those already finished. They fix the threads of each, and with
        that the order of its sums, so that a resumed command gives the same bytes.
    """
    workers = min(core_count(), len(planned)) if device.type == "cpu" else 1
    threads = core_count() // workers if any(spec.gains_from_threads for spec in planned) else 1
    with (
        progress.task("All models", len(jobs)) as overall,
        interruption_deferred() as stop,
        closing(Session(device, progress, overall, stop)) as session,
        torch_threads(threads),
        torch.random.fork_rng(devices=[]),
    ):
        largest_first = sorted(jobs, key=lambda job: -job.examples.features.nbytes)
        if device.type == "cuda":
            train_on_streams(jobs, session)
        elif device.type == "cpu" and can_be_sent(jobs):
            _in_workers_unless_short(largest_first, session, workers, threads)
        else:
            _here(largest_first, session, lambda: False)
    return sorted(session.failures)


def _here(jobs: Sequence[Job], session: Session, should_pause: Callable[[], bool]) -> None:
    """One after another. A job that is paused carries on from its checkpoint, wherever that happens."""
    for job in jobs:
        with closing(session.steps(job)) as steps:
            if any(session.stop.is_set() or should_pause() for _ in steps):
                return


def _in_workers_unless_short(jobs: Sequence[Job], session: Session, workers: int, threads: int) -> None:
    started: float | None = None
    with closing(WorkerPool(threads)) as pool:

        def are_workers_ready() -> bool:
            nonlocal started
            started = started or time.monotonic()
            if time.monotonic() - started > SECONDS_BEFORE_WORKERS:
                pool.start(min(workers, len(jobs) - len(session.finished)))
            return pool.is_ready()

        if sum(job.training.epochs * job.examples.features.value_count for job in jobs) > VALUES_FOR_WORKERS:
            pool.start(min(workers, len(jobs)))
        else:
            _here(jobs, session, are_workers_ready)
        pool.train([job for job in jobs if job.folder not in session.finished], session)
