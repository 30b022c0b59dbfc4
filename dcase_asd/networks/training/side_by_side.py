"""Training an edition's models at once: in several processes on a CPU, and on streams of one GPU."""

from collections.abc import Sequence
from contextlib import closing

import torch

from dcase_asd.networks.specs import NetworkSpec
from dcase_asd.networks.training.jobs import Job
from dcase_asd.networks.training.randomness import callers_generators_kept
from dcase_asd.networks.training.session import LogEpochs, Session
from dcase_asd.networks.training.streams import train_on_streams
from dcase_asd.networks.training.workers import train_with_workers
from dcase_asd.support.devices import torch_threads
from dcase_asd.support.interruption import interruption_deferred
from dcase_asd.support.parallel import core_count
from dcase_asd.support.progress import Progress


def train_networks(
    jobs: Sequence[Job],
    device: torch.device,
    progress: Progress,
    *,
    planned: Sequence[NetworkSpec],
    log_epochs: LogEpochs = lambda _: (),
) -> list[str]:
    """Returns a message for each job that failed.

    :param planned: the networks of these jobs and of those already finished. They fix the threads of each, and with
        that the order of its sums, so that a resumed command gives the same bytes.
    """
    processes = min(core_count(), len(planned)) if device.type == "cpu" else 1
    threads = core_count() // processes if any(spec.gains_from_threads for spec in planned) else 1
    with (
        progress.task("All models", len(jobs)) as overall,
        interruption_deferred() as stop,
        closing(Session(device, progress, overall, stop, log_epochs)) as session,
        torch_threads(threads),
        callers_generators_kept(),
    ):
        if device.type == "cuda":
            train_on_streams(jobs, session)
        else:
            train_with_workers(sorted(jobs, key=lambda job: -job.nbytes), session, processes - 1, threads)
    return sorted(session.failures)
