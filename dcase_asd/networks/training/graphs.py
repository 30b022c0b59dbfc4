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


class _State(NamedTuple):
    tensors: list[Tensor]
    random: Tensor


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

    def __init__(
        self,
        step: Step,
        state: Callable[[], Sequence[Tensor]],
        generator: torch.Generator,
        clear_gradients: Callable[[], None],
    ) -> None:
        """:param state: gives every tensor that a step changes. :param generator: the device's default one."""
        self._step, self._state, self._generator, self._clear_gradients = step, state, generator, clear_gradients
        self._calls: Counter[int] = Counter()
        self._latest: dict[int, tuple[Tensor, Tensor]] = {}
        self._graphs: dict[int, _Graph] = {}
        # Its graphs never run at the same time, and none keeps a result there. Other models' graphs do run beside them.
        self._pool = torch.cuda.graph_pool_handle()
        self._has_given_up = False

    def __call__(self, places: Tensor, weights: Tensor) -> None:
        size = len(places)
        self._calls[size] += 1
        if size in self._graphs:
            self._graphs[size].replay(places, weights)
        elif self._calls[size] == _WARM_UP_STEPS + 1 and not self._has_given_up:
            self._step_and_capture(places, weights)
        else:
            self._latest[size] = (places, weights)
            self._step(places, weights)

    def _step_and_capture(self, places: Tensor, weights: Tensor) -> None:
        """Takes the eager step. The graph is kept only if it takes the same one, on a batch that it has not seen."""
        before = self._on_host()
        self._step(places, weights)
        after, spare = self._on_host(), self._generator.clone_state()
        try:
            fault = self._capture(places, weights, before, after)
        except RuntimeError as error:
            fault = f"could not be captured ({' '.join(str(error).splitlines()[:1])})"
            self._clear_gradients()
            self._generator.graphsafe_set_state(spare)  # a capture that breaks off can leave the generator unusable
        if fault:
            self._has_given_up = True
            self._graphs.clear()
            torch.cuda.empty_cache()
            warnings.warn(f"A CUDA graph {fault}, so the network trains without one.", stacklevel=1)
        self._restore(after)

    def _capture(self, places: Tensor, weights: Tensor, before: _State, after: _State) -> str | None:
        """Returns what is wrong with the graph, if anything."""
        graph = _Graph(torch.cuda.CUDAGraph(), *(tensor.clone() for tensor in self._latest[len(places)]))
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info()[0]
        # cuBLAS has one scratch area per stream, so graphs that replay side by side must be captured on their own.
        with torch.cuda.graph(graph.graph, pool=self._pool, stream=torch.cuda.current_stream()):
            self._step(graph.places, graph.weights)
        # Validation and the steps of another size are eager, and need as much again outside the pool.
        if torch.cuda.mem_get_info()[0] < free / 2:
            return "would leave too little memory"
        self._restore(before)
        graph.replay(places, weights)
        if not _agree(before.tensors, self._on_host().tensors, after.tensors):
            return "did not repeat the step"
        self._graphs[len(places)] = graph
        return None

    def _on_host(self) -> _State:
        return _State([tensor.to("cpu", copy=True) for tensor in self._state()], self._generator.get_state())

    def _restore(self, state: _State) -> None:
        for tensor, value in zip(self._state(), state.tensors, strict=True):
            tensor.copy_(value)
        self._generator.set_state(state.random)


def _agree(before: Sequence[Tensor], replayed: Sequence[Tensor], eager: Sequence[Tensor]) -> bool:
    """Nine tensors in ten must agree. Adam magnifies the rounding of a gradient that is really zero, as for a bias."""
    pairs = zip(before, replayed, eager, strict=True)
    close = [(graph - own).double().norm() <= _TOLERANCE * (own - start).double().norm() for start, graph, own in pairs]
    return bool(torch.stack(close).float().mean() >= 0.9)
