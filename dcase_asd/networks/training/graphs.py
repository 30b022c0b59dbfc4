"""Replaying a whole training step as one CUDA graph, so that Python launches one thing instead of hundreds."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]

_WARM_UP_STEPS = 3  # real steps, in which the optimiser and the CUDA libraries set up their state
_TOLERANCE = 0.02  # of the change that the eager step makes


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    places: Tensor
    weights: Tensor

    def replay(self, places: Tensor, weights: Tensor) -> None:
        self.places.copy_(places)
        self.weights.copy_(weights)
        self.graph.replay()


class GraphedStep:
    """Keeps a graph for each batch size; an epoch has at most two. Call it on a stream other than the default one."""

    def __init__(self, step: Step, state: Callable[[], Sequence[Tensor]], generator: torch.Generator) -> None:
        """:param state: gives every tensor that a step changes."""
        self._step, self._state, self._generator = step, state, generator
        self._calls: Counter[int] = Counter()
        self._latest: dict[int, tuple[Tensor, Tensor]] = {}
        self._graphs: dict[int, _Graph] = {}

    def __call__(self, places: Tensor, weights: Tensor) -> None:
        size = len(places)
        self._calls[size] += 1
        if size in self._graphs:
            self._graphs[size].replay(places, weights)
        elif self._calls[size] == _WARM_UP_STEPS + 1:
            self._capture_and_check(places, weights)
        else:
            self._latest[size] = (places, weights)
            self._step(places, weights)

    def _capture_and_check(self, places: Tensor, weights: Tensor) -> None:
        """Takes the eager step. The graph is kept only if it takes the same one, on a batch that it has not seen."""
        earlier_places, earlier_weights = self._latest[len(places)]
        graph = _Graph(torch.cuda.CUDAGraph(), earlier_places.clone(), earlier_weights.clone())
        tensors, random_state = self._state(), self._generator.get_state()
        before = [tensor.clone() for tensor in tensors]
        graph.graph.register_generator_state(self._generator)
        # cuBLAS has one scratch area per stream, so graphs that replay side by side must be captured on their own.
        with torch.cuda.graph(graph.graph, stream=torch.cuda.current_stream()):
            self._step(graph.places, graph.weights)
        self._generator.set_state(random_state)
        graph.replay(places, weights)
        replayed = [tensor.clone() for tensor in tensors]
        for tensor, value in zip(tensors, before, strict=True):
            tensor.copy_(value)
        self._generator.set_state(random_state)
        self._step(places, weights)
        if _agree(before, replayed, tensors):
            self._graphs[len(places)] = graph
        else:
            warnings.warn("A CUDA graph did not repeat the network's step, so it trains without one.", stacklevel=1)


def _agree(before: Sequence[Tensor], replayed: Sequence[Tensor], eager: Sequence[Tensor]) -> bool:
    """Nine tensors in ten must agree. Adam magnifies the rounding of a gradient that is really zero, as for a bias."""
    pairs = zip(before, replayed, eager, strict=True)
    close = [(graph - own).double().norm() <= _TOLERANCE * (own - start).double().norm() for start, graph, own in pairs]
    return bool(torch.stack(close).float().mean() >= 0.9)
