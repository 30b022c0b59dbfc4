"""Training several models on one GPU, each on a stream of its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from dcase_asd.networks.training.jobs import Job
from dcase_asd.networks.training.session import Session, Steps

_MOST_STREAMS = 8
_MEMORY_SHARE_FOR_FEATURES = 0.5


@dataclass(eq=False)
class _Lane:
    steps: Steps
    stream: torch.cuda.Stream
    size: int
    # These stand in for the default generators during its turns, so that models do not share them.
    on_device: torch.Generator
    on_cpu: torch.Tensor

    @contextmanager
    def turn(self, generator: torch.Generator) -> Iterator[None]:
        torch.cuda.set_stream(self.stream)
        generator.graphsafe_set_state(self.on_device)
        torch.set_rng_state(self.on_cpu)
        try:
            yield
        finally:
            self.on_device, self.on_cpu = generator.graphsafe_get_state(), torch.get_rng_state()


def train_on_streams(jobs: Sequence[Job], session: Session) -> None:
    """Queue a step of each model in turn. A model starts when its features fit beside those already there."""
    budget = _MEMORY_SHARE_FOR_FEATURES * torch.cuda.mem_get_info(session.device)[0]
    waiting, idle = list(jobs), [torch.cuda.Stream(session.device) for _ in range(_MOST_STREAMS)]
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    first_stream, first_random = torch.cuda.current_stream(session.device), generator.graphsafe_get_state()
    active: list[_Lane] = []

    def has_room(job: Job) -> bool:
        # A network without graphs may be of any size, such as a large encoder, so it gets the GPU to itself.
        fits = job.nbytes + sum(lane.size for lane in active) <= budget
        return not active or (job.can_be_replayed and fits)

    try:
        while (waiting or active) and not session.stop.is_set():
            if waiting and idle and has_room(waiting[0]):
                job = waiting.pop(0)
                steps = session.steps(job, resident=job.nbytes <= budget)
                size = job.nbytes if job.can_be_replayed else int(budget)
                active.append(_Lane(steps, idle.pop(), size, generator.clone_state(), torch.get_rng_state()))
            for lane in list(active):
                with lane.turn(generator):
                    try:
                        next(lane.steps)
                    except StopIteration:
                        active.remove(lane)
                        idle.append(lane.stream)
    finally:
        for lane in active:
            with lane.turn(generator):
                lane.steps.close()
        torch.cuda.set_stream(first_stream)
        generator.graphsafe_set_state(first_random)
