"""Replaying a whole training step as one CUDA graph, so that Python launches one thing instead of hundreds."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]

_WARM_UP_STEPS = 3  # real steps, in which the optimiser and the CUDA libraries set up their state


class GraphedStep:
    """Keeps a graph for each batch size; an epoch has at most two. Call it on a stream other than the default one."""

    def __init__(self, step: Step, generator: torch.Generator) -> None:
        self._step, self._generator = step, generator
        self._calls: Counter[int] = Counter()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def __call__(self, places: Tensor, weights: Tensor) -> None:
        size = len(places)
        self._calls[size] += 1
        if self._calls[size] <= _WARM_UP_STEPS:
            self._step(places, weights)
            return
        if size not in self._graphs:
            self._graphs[size] = self._capture(places.clone(), weights.clone())
        graph, static_places, static_weights = self._graphs[size]
        static_places.copy_(places)
        static_weights.copy_(weights)
        graph.replay()

    def _capture(self, places: Tensor, weights: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        # cuBLAS has one scratch area per stream, so graphs that replay side by side must be captured on their own.
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            self._step(places, weights)
        return graph, places, weights
