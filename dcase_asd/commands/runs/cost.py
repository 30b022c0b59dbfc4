"""What a training will cost, from a few timed steps on one clip. Nothing is stored."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dcase_asd.commands.runs.models import missing_models
from dcase_asd.commands.runs.work import Work
from dcase_asd.detection.plan import DetectorPlan
from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.networks.training.jobs import Examples, Job
from dcase_asd.support.parallel import core_count, memory_kept
from dcase_asd.support.progress import SILENT
from dcase_asd.workspace.clips import ClipStages

_WARM_UP_STEPS, _TIMED_STEPS, _TIMED_SECONDS = 1, 30, 0.3


class Cost(NamedTuple):
    networks: int  # that are still to be trained
    steps: int  # without any early stop
    seconds: float  # of those steps
    cache_bytes: int  # of their training clips' features


def cost_of(works: Sequence[Work]) -> Cost:
    """:param works: the seeds of one system, which share their features."""
    known: dict[str, tuple[int, float, int]] = {}
    networks, steps, seconds, sizes = 0, 0, 0.0, {}
    for work in works:
        plans = [plan for model in missing_models(work) for plan in model.detectors if plan.recipe.network]
        for plan in plans:
            key, training = plan.recipe.model_dump_json() + f"{plan.clips[0].seconds:.0f}", plan.recipe.training
            windows, step_seconds, size = known.get(key) or known.setdefault(key, _trial(work, plan, len(plans)))
            fitted = len(plan.clips) * (1 - training.held_out) * windows * training.passes
            own = training.last_epoch * math.ceil(fitted / training.batch_size)
            networks, steps, seconds = networks + 1, steps + own, seconds + own * step_seconds
            sizes[plan.scope] = size * len(plan.clips)
    return Cost(networks, steps, seconds, sum(sizes.values()))


def _trial(work: Work, plan: DetectorPlan, side_by_side: int) -> tuple[int, float, int]:
    """A clip's windows in one pass, a step's share of the clock, and the bytes of a clip's features."""
    from dcase_asd.networks.training.loop import Trainer
    from dcase_asd.networks.training.randomness import callers_generators_kept
    from dcase_asd.support.devices import choose_device, torch_threads

    spec, training, device = plan.recipe.network, plan.recipe.training, choose_device(work.request.device)
    assert spec
    segment = work.run.dataset.segment(plan.clips[0])
    matrix = ClipStages(work.request.device, SILENT).features(plan.recipe.features, [segment])[0]
    frames = spec.frames or max(len(matrix), spec.smallest_window()[0])
    examples = Examples(
        FeatureSet.of([matrix] * 2), np.eye(2, dtype=np.float32), np.zeros(2, bool), frames, spec.hop or frames
    )
    processes = min(core_count(), side_by_side) if device.type == "cpu" else 1
    with torch_threads(core_count() // processes), memory_kept(), callers_generators_kept():
        trainer = Trainer(Job("", Path(), spec, training, examples, np.array([False, True]), 0), device)
        places = trainer.windows.places(np.array([0]))
        batch = trainer.windows.tensor(np.resize(places, (training.batch_size, 2)))
        weights = trainer.windows.tensor(np.ones(training.batch_size, np.float32))
        times: list[float] = []
        trainer.network.train()
        while len(times) < _TIMED_STEPS and sum(times[_WARM_UP_STEPS:]) < _TIMED_SECONDS:
            start = time.perf_counter()
            trainer.eager_step(batch, weights)
            next(trainer.network.parameters()).sum().item()  # waits for a GPU
            times.append(time.perf_counter() - start)
    return (
        1 if training.random_crop else len(places),
        float(np.median(times[_WARM_UP_STEPS:])) / processes,
        matrix.nbytes,
    )
