"""A kept epoch is a training of that length, and costs nothing more."""

from pathlib import Path

import pytest

import dcase_asd as asd
from dcase_asd.networks.training.loop import Trainer
from tests.helpers import scores_of

LENET = ["features.bands=16", "training.batch_size=8", "training.passes=1"]


@pytest.fixture
def trained_epochs(tiny_data, monkeypatch):
    """The number of each epoch that is really trained."""
    asd.prepare(2021, tiny_data(machines=["fan"]))
    asd.prepare(2021, "audio", workspace="afresh")
    numbers, plan = [], Trainer.epoch_plan
    monkeypatch.setattr(Trainer, "epoch_plan", lambda trainer, epoch: numbers.append(epoch + 1) or plan(trainer, epoch))
    return numbers


def model_bytes(run):
    return [path.read_bytes() for path in sorted(run.folder.glob("models/*"))]


@pytest.mark.parametrize(("recipe", "settings"), [("lenet-mixup", LENET), ("dense-ae", ["training.warmup_steps=3"])])
def test_shorter_and_longer_trainings_start_from_a_kept_epoch_and_give_the_same_bytes(trained_epochs, recipe, settings):
    asd.train(recipe, epochs=5, settings=[*settings, "training.keep_epochs=[2,4]"])
    runs = {epochs: asd.train(recipe, epochs=epochs, settings=settings) for epochs in (2, 3, 4, 5, 6)}
    assert trained_epochs == [1, 2, 3, 4, 5, 3, 5, 6]
    for epochs, run in runs.items():
        assert model_bytes(run) == model_bytes(asd.train(recipe, epochs=epochs, settings=settings, workspace="afresh"))
    assert len(set(trained_epochs[8:])) == 6


@pytest.mark.parametrize("setting", ["training.schedule=cosine", "training.warmup_share=0.5", "training.average=2"])
def test_where_the_length_shapes_the_steps_a_kept_epoch_is_no_shorter_training(trained_epochs, setting):
    asd.run("dense-ae", epochs=4, settings=[setting, "training.keep_epochs=[2]"])
    kept = asd.run("dense-ae", epochs=4, settings=[setting, "training.stop_at=2"]).run
    shorter = asd.run("dense-ae", epochs=2, settings=[setting]).run
    assert (trained_epochs, scores_of(kept) != scores_of(shorter)) == ([1, 2, 3, 4, 1, 2], True)
    alone = asd.train("dense-ae", epochs=4, settings=[setting, "training.stop_at=2"], workspace="afresh")
    assert model_bytes(kept) == model_bytes(alone)


@pytest.mark.parametrize("order", ["2,4,6", "6,2,4"])
def test_a_sweep_over_epochs_trains_once(trained_epochs, order):
    (board,) = asd.sweep(["dense-ae", "twfr-gmm"], settings=[f"training.epochs={order}"]).leaderboards
    assert trained_epochs == [1, 2, 3, 4, 5, 6]
    assert {one.name for one in board.systems} == {"twfr-gmm", *(f"dense-ae+epochs={epochs}" for epochs in (2, 4, 6))}


def test_kept_epochs_are_systems_that_can_be_fused_even_if_they_are_asked_for_later(trained_epochs):
    asd.run("dense-ae", epochs=3)
    board = asd.run("dense-ae", epochs=3, settings=["training.keep_epochs=[1,2]"]).leaderboard
    names = [f"dense-ae+epochs={epochs}" for epochs in (1, 2, 3)]
    assert sorted(one.name for one in board.systems) == names
    assert (len(asd.fuse(names, "all").weights), trained_epochs) == (3, [1, 2, 3, 1, 2])


def test_a_damaged_kept_epoch_is_passed_over(trained_epochs):
    asd.train("dense-ae", epochs=3, settings=["training.keep_epochs=[1,2]"])
    next(Path().rglob("epoch-2.safetensors")).write_bytes(b"damaged")
    asd.train("dense-ae", epochs=4)
    assert trained_epochs == [1, 2, 3, 2, 3, 4]
