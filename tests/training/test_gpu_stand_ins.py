"""The GPU path with stand-ins for CUDA's streams, generators and graphs. The models are on the CPU."""

import gc
import os
import signal
import weakref
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

from dcase_asd import UserError
from dcase_asd.networks.autoencoder import DenseAutoencoder
from dcase_asd.networks.training import side_by_side
from dcase_asd.networks.training.graphs import GraphedStep
from dcase_asd.networks.training.jobs import Snapshot, result_path
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.networks.training.streams import train_on_streams
from dcase_asd.support.devices import choose_device
from dcase_asd.support.progress import SILENT
from tests.training.jobs import CPU, assert_same, job


@pytest.fixture
def on_streams(monkeypatch):
    generator = SimpleNamespace(graphsafe_get_state=object, graphsafe_set_state=lambda _: None, clone_state=object)
    monkeypatch.setattr(torch.cuda, "default_generators", [generator])
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    for name in ("Stream", "current_stream", "set_stream"):
        monkeypatch.setattr(torch.cuda, name, lambda _: object())
    monkeypatch.setattr(
        side_by_side, "_in_workers_unless_short", lambda jobs, session, *_: train_on_streams(jobs, session)
    )

    def train(jobs, free_bytes=10**9):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_bytes, free_bytes))
        return side_by_side.train_networks(jobs, CPU, SILENT, planned=[one.spec for one in jobs])

    return train


@pytest.mark.parametrize("free_bytes", [10**9, 120_000, 1000])
def test_the_scheduler_finishes_every_model_whatever_memory_is_free(tmp_path, on_streams, free_bytes):
    jobs = [job(tmp_path / str(seed), "autoencoder", seed) for seed in range(10)]
    assert on_streams(jobs, free_bytes) == []
    list(Trainer(job(tmp_path / "alone", "autoencoder", 9), CPU).run())
    assert_same(tmp_path / "9", tmp_path / "alone")
    assert all(result_path(one.folder).exists() for one in jobs)


def test_a_finished_model_leaves_the_device_without_the_garbage_collector(tmp_path, on_streams, monkeypatch):
    on_streams([job(tmp_path / "first", "autoencoder")])  # the first optimiser's imports hold on to their callers
    networks = []
    monkeypatch.setattr(DenseAutoencoder, "begin", lambda network, _: networks.append(weakref.ref(network)))
    gc.disable()
    try:
        on_streams([job(tmp_path / str(seed), "autoencoder", seed) for seed in range(3)])
        assert [network() for network in networks] == [None] * 3
    finally:
        gc.enable()


def test_a_signal_within_a_step_saves_every_model(tmp_path, on_streams, monkeypatch):
    loss, calls = DenseAutoencoder.loss, iter(range(10**6))
    monkeypatch.setattr(
        DenseAutoencoder,
        "loss",
        lambda *given: (next(calls) == 9 and os.kill(os.getpid(), signal.SIGINT)) or loss(*given),
    )
    jobs, before = (
        [job(tmp_path / str(seed), "autoencoder", seed) for seed in range(3)],
        signal.getsignal(signal.SIGINT),
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    with pytest.raises(KeyboardInterrupt):
        on_streams(jobs)
    signal.signal(signal.SIGINT, before)
    assert all(Snapshot.load(one.checkpoint).step for one in jobs)


@pytest.mark.parametrize("is_faithful", [True, False])
def test_a_graph_that_does_not_repeat_the_eager_step_is_never_used(monkeypatch, recwarn, is_faithful):
    """The unfaithful one has baked in the batch that it was captured with."""
    total, graph, replays = torch.zeros(2), SimpleNamespace(register_generator_state=lambda _: None), []

    def step(places, _):
        if getattr(graph, "is_capturing", False):
            seen = places if is_faithful else places.clone()
            graph.replay = lambda: replays.append(total.add_(seen * torch.rand(())))
        else:
            total.add_(places * torch.rand(()))

    @contextmanager
    def capturing(*_, stream):
        graph.is_capturing = True
        yield
        graph.is_capturing = False

    for name, stand_in in {"CUDAGraph": lambda: graph, "graph": capturing, "current_stream": object}.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    results = []
    for one_step in (step, GraphedStep(step, lambda: [total], torch.default_generator)):
        torch.manual_seed(0)
        total.zero_()
        for number in range(8):
            one_step(torch.full((2,), float(number)), torch.ones(2))
        results.append(total.tolist())
    assert results[0] == results[1]
    assert (len(replays), len(recwarn)) == ((5, 0) if is_faithful else (1, 1))


def test_a_card_that_the_wheel_cannot_run_is_not_taken(monkeypatch):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore lines")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    with pytest.warns(UserWarning, match="no kernel image.*The CPU is used"):
        assert choose_device("auto") == CPU
    with pytest.raises(UserError, match=r"cannot run on this GPU.*--device cpu"):
        choose_device("cuda")
