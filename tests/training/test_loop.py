from dataclasses import replace

import numpy as np
import pytest
import torch

from dcase_asd.networks.specs import MobileNetSpec, MultiBranchSpec
from dcase_asd.networks.training.jobs import Job, Snapshot, result_path
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.networks.training.settings import Training
from dcase_asd.networks.training.side_by_side import train_networks
from dcase_asd.networks.training.windows import Windows
from dcase_asd.support.devices import torch_threads
from dcase_asd.support.progress import SILENT
from tests.training.jobs import CPU, DEVICES, RECIPES, assert_same, examples, job, needs_cuda


def test_windows_are_cut_from_their_own_clip_and_short_clips_repeat():
    for lengths in ([40, 16, 19], [40, 5, 19]):
        windows = Windows(made := examples(lengths), CPU)
        places = windows.places(np.arange(3))
        assert places.tolist() == [[0, 0], [0, 16], [0, 24], [1, 0], [2, 0], [2, 3]]
        for window, (clip, first) in zip(windows.cut(torch.from_numpy(places)).windows, places, strict=True):
            assert np.array_equal(window, np.tile(made.features[clip], (4, 1))[first : first + 16])


@pytest.mark.parametrize(("length", "frames", "hop", "count"), [(770, 64, 64, 12), (313, 5, 1, 309), (313, 64, 8, 32)])
def test_a_ten_second_clip_has_the_published_number_of_windows(length, frames, hop, count):
    assert len(Windows(examples([length], 1, frames, hop), CPU).places(np.arange(1))) == count


def test_an_epoch_is_the_plain_patches_once_and_mixed_ones_three_times(tmp_path):
    places, weights = Trainer(job(tmp_path, "lenet"), CPU).epoch_plan(0)
    every = [(clip, first) for clip in range(9) for first in (0, 16)]  # and no held-out clip
    assert sorted(map(tuple, places[weights == 1].tolist())) == every
    assert sorted(map(tuple, places[weights < 1].tolist())) == sorted(every * 3)


def test_mixup_mixes_windows_and_labels_alike(tmp_path):
    trainer, seen = Trainer(job(tmp_path, "lenet"), CPU), []
    loss = trainer.network.loss
    trainer.network.loss = lambda batch: seen.append(batch) or loss(batch)
    places = torch.tensor([[0, 0], [1, 16]])
    trainer.eager_step(places, torch.tensor([1, 0.25]))
    first, second = trainer.windows.cut(places).windows
    torch.testing.assert_close(seen[0].windows, torch.stack([first, 0.25 * second + 0.75 * first]))
    torch.testing.assert_close(seen[0].classes, torch.tensor([[1, 0], [0.75, 0.25]]))


def test_training_stops_early_and_restores_the_best_epoch(tmp_path):
    trainer = Trainer(job(tmp_path / "whole", "lenet"), CPU)
    list(trainer.run())
    losses = [epoch.validation_loss for epoch in trainer.history]
    best = int(np.argmin(losses)) + 1
    assert len(losses) == best + 2 < 12
    shorter = job(tmp_path / "short", "lenet")
    list(Trainer(replace(shorter, training=shorter.training.model_copy(update={"epochs": best})), CPU).run())
    restored, stopped = (Snapshot.load(result_path(tmp_path / name)).arrays for name in ("whole", "short"))
    np.testing.assert_equal(restored, stopped)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", RECIPES)
def test_a_model_trained_beside_others_is_the_one_trained_alone(tmp_path, name, device):
    jobs = [job(tmp_path / f"beside{seed}", name, seed) for seed in range(3)]
    planned = [one.spec for one in jobs]
    assert train_networks(jobs, torch.device(device), SILENT, planned=planned) == []
    for seed in range(3):
        train_networks([job(tmp_path / f"alone{seed}", name, seed)], torch.device(device), SILENT, planned=planned)
        assert_same(tmp_path / f"beside{seed}", tmp_path / f"alone{seed}", atol=0 if device == "cpu" else 1e-4)


@pytest.mark.parametrize("name", RECIPES)
def test_stopping_after_every_few_steps_gives_the_bytes_of_an_unbroken_run(tmp_path, name):
    list(Trainer(job(tmp_path / "unbroken", name), CPU).run())
    starts = 0
    while not result_path(tmp_path / "broken").exists():
        steps, starts = Trainer(job(tmp_path / "broken", name), CPU).run(), starts + 1
        for _ in range(4):
            next(steps, None)
        steps.close()
    assert starts > 2
    assert result_path(tmp_path / "broken").read_bytes() == result_path(tmp_path / "unbroken").read_bytes()


def test_a_non_finite_loss_saves_no_model_and_spares_the_others(tmp_path):
    broken, sound = job(tmp_path / "broken", "autoencoder"), job(tmp_path / "sound", "autoencoder")
    broken.examples.features[0][3] = np.nan
    (failure,) = train_networks([broken, sound], CPU, SILENT, planned=[broken.spec] * 2)
    assert "the loss became nan in epoch 1, so no model was saved" in failure
    assert (list(tmp_path.glob("broken/*")), result_path(sound.folder).exists()) == ([], True)


def test_bf16_takes_the_same_steps_as_fp32(tmp_path):
    losses = []
    for uses_bf16 in (False, True):
        trainer = Trainer(job(tmp_path / str(uses_bf16), "autoencoder"), CPU)
        trainer.uses_bf16 = uses_bf16
        list(trainer.run())
        losses.append([epoch.validation_loss for epoch in trainer.history])
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


@needs_cuda
@pytest.mark.parametrize(
    "spec",
    [*(spec for spec, _ in RECIPES.values()), MobileNetSpec(frames=32), MultiBranchSpec(frames=70_016, featex=True)],
)
def test_a_graphed_step_matches_an_eager_one_and_one_fed_from_the_host(tmp_path, spec):
    made = examples([spec.frames * 2] * 12, 1 if spec.needs_waveform else 16, spec.frames, spec.hop)
    training = Training(epochs=6, batch_size=8, mixup_share=0.5)
    with torch_threads(1), torch.cuda.stream(torch.cuda.Stream()):
        for way in ("graphed", "eager", "host"):
            one = Job(way, tmp_path / way, spec, training, made, np.arange(12) >= 9, 0)
            trainer = Trainer(one, torch.device("cuda"), resident=way != "host")
            assert trainer.uses_graphs == (way != "host")
            trainer.uses_graphs = way == "graphed"
            list(trainer.run())
    assert_same(tmp_path / "graphed", tmp_path / "eager", atol=1e-3, rtol=1e-2)
    assert_same(tmp_path / "host", tmp_path / "eager", atol=1e-3, rtol=1e-2)
