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
from dcase_asd.networks.training.randomness import random_states, restore_random_states, seed_generators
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
    monkeypatch.setattr(side_by_side, "train_with_workers", lambda jobs, session, *_: train_on_streams(jobs, session))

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


def test_models_on_streams_each_have_their_own_random_numbers_on_the_cpu(tmp_path, on_streams):
    assert on_streams([job(tmp_path / str(seed), "lenet", seed) for seed in range(3)]) == []
    list(Trainer(job(tmp_path / "alone", "lenet", 1), CPU).run())
    assert_same(tmp_path / "1", tmp_path / "alone")


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_seed_and_a_checkpoint_cover_the_default_generators_of_the_cpu_and_the_device(monkeypatch, device):
    state, module = torch.zeros(1, dtype=torch.uint8), getattr(torch, device)
    monkeypatch.setattr(module, "manual_seed", state.fill_)
    monkeypatch.setattr(module, "get_rng_state", state.clone)
    monkeypatch.setattr(module, "set_rng_state", state.copy_)
    seed_generators(torch.device(device), 7)
    saved, drawn = random_states(torch.device(device)), torch.rand(())
    assert (state.item(), drawn) == (7, torch.rand((), generator=torch.Generator().manual_seed(7)))
    state.zero_()
    restore_random_states(torch.device(device), saved)
    assert (state.item(), torch.rand(())) == (7, drawn)


@pytest.mark.parametrize(
    ("fault", "replayed"), [(None, 10), ("did not repeat", 1), ("could not be captured", 0), ("too little memory", 0)]
)
def test_a_graph_is_used_only_if_it_is_captured_fits_and_repeats_the_eager_step(monkeypatch, recwarn, fault, replayed):
    """The one that does not repeat it has baked in the batch that it was captured with."""
    total, capturing, pools, replays, free = torch.zeros(()), [], set(), [], [100]

    def step(places, _):
        if not capturing:
            total.add_(places.sum() * torch.rand(()))
        elif fault == "could not be captured":
            raise torch.OutOfMemoryError("CUDA out of memory")
        else:
            seen = places.clone() if fault == "did not repeat" else places
            capturing[0].replay = lambda: replays.append(total.add_(seen.sum() * torch.rand(())))
            free[0] -= 60 if fault == "too little memory" else 10

    @contextmanager
    def capture(graph, pool, stream):
        pools.add(pool)
        capturing.append(graph)
        try:
            yield
        finally:
            capturing.clear()

    stand_ins = {"CUDAGraph": SimpleNamespace, "graph": capture, "current_stream": object, "graph_pool_handle": object}
    for name, stand_in in (stand_ins | {"mem_get_info": lambda: (free[0], 100)}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    generator = SimpleNamespace(
        get_state=torch.get_rng_state, set_state=torch.set_rng_state, clone_state=object, graphsafe_set_state=id
    )
    results = []
    for one_step in (step, GraphedStep(step, lambda: [total], generator, lambda: None)):
        torch.manual_seed(0)
        total.zero_()
        for number in range(16):
            one_step(torch.full((2 + number % 2,), float(number)), torch.ones(2))
        results.append(total.item())
    assert (results[0], len(replays), len(pools)) == (results[1], replayed, 1)
    assert [fault in str(one.message) for one in recwarn] == [True] * bool(fault)


def test_a_card_beside_a_build_without_cuda_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("shutil.which", {"nvidia-smi": "nvidia-smi"}.get)
    with pytest.warns(UserWarning, match=r"NVIDIA driver.*pytorch\.org.*The CPU is used"):
        assert choose_device("auto") == CPU
    with pytest.raises(UserError, match="built without CUDA"):
        choose_device("cuda")


def test_a_card_that_the_wheel_cannot_run_is_not_taken(monkeypatch):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore lines")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    with pytest.warns(UserWarning, match="no kernel image.*The CPU is used"):
        assert choose_device("auto") == CPU
    with pytest.raises(UserError, match=r"cannot run on this GPU.*--device cpu"):
        choose_device("cuda")
