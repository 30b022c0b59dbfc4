"""Schedules, rates, clipping, averaging, augmentations and losses."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from dcase_asd import UserError, run
from dcase_asd.networks.loss_kinds import AdaProj, ArcFace
from dcase_asd.networks.training.augmentations import Noise, SpecAugment, Supply
from dcase_asd.networks.training.jobs import Snapshot, result_path
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.networks.training.optimizer_kinds import AdamW
from dcase_asd.networks.training.settings import Training
from dcase_asd.networks.training.windows import Windows
from tests.helpers import scores_of, tone, write_audio
from tests.training.jobs import CPU, examples, job


def trained(folder, **settings):
    trainer = Trainer(replace(job(folder, "autoencoder"), training=Training(batch_size=50, **settings)), CPU)
    list(trainer.run())
    return Snapshot.load(result_path(folder)).arrays


@pytest.mark.parametrize(
    ("schedule", "end"), [("constant", [1, 1, 1]), ("linear", [1, 2 / 3, 1 / 3]), ("cosine", [1, 0.75, 0.25])]
)
def test_the_rate_rises_and_then_follows_its_schedule(tmp_path, schedule, end):
    settings = Training(epochs=5, batch_size=999, learning_rate=0.1, schedule=schedule, warmup_steps=2)
    trainer = Trainer(replace(job(tmp_path, "autoencoder"), training=settings), CPU)
    rates = [trainer.optimiser.inner.param_groups[0]["lr"] for _ in trainer.run()]
    assert rates == pytest.approx(0.1 * np.array([0.5, 1, *end]))


def test_a_group_of_parameters_has_its_own_rate(tmp_path):
    start = Trainer(job(tmp_path, "autoencoder"), CPU).network.state_dict()
    weights = trained(tmp_path, epochs=1, rates={"layers": 0, "layers.3": 1})
    assert [
        name for name in ("layers.0.weight", "layers.3.weight") if (weights[name] != start[name].numpy()).any()
    ] == ["layers.3.weight"]
    with pytest.raises(UserError, match="no parameter's name starts with encoder"):
        trained(tmp_path, rates={"encoder": 2})


def test_gradients_are_clipped_before_the_step(tmp_path):
    trainer = Trainer(replace(job(tmp_path, "autoencoder"), training=Training(clip_gradient=1e-3)), CPU)
    next(steps := trainer.run())
    means = [tensor.flatten() for name, tensor in trainer.optimiser.state().items() if name.endswith("exp_avg")]
    assert torch.cat(means).norm() == pytest.approx(0.1 * 1e-3, rel=1e-3)
    steps.close()


def test_averaged_weights_are_the_mean_of_the_last_epochs(tmp_path):
    each = [trained(tmp_path / str(epochs), epochs=epochs)["layers.0.weight"] for epochs in (2, 3, 4)]
    assert trained(tmp_path, epochs=4, average=3)["layers.0.weight"] == pytest.approx(np.mean(each, axis=0), abs=1e-6)


@pytest.fixture
def batch():
    windows = Windows(examples([40] * 200, size=20, frames=40), CPU)
    torch.manual_seed(0)
    return windows.cut(torch.from_numpy(windows.places(np.arange(200))))


def test_specaugment_masks_one_run_of_frames_and_one_of_bands(batch):
    changed = SpecAugment(frames=0.25, bands=0.1).apply(batch, Supply(None)).windows != batch.windows
    frames, bands = changed.all(dim=2), changed.all(dim=1)
    assert (frames.sum(dim=1).unique().tolist(), bands.sum(dim=1).unique().tolist()) == ([*range(11)], [0, 1, 2])
    assert torch.equal(changed, frames[:, :, None] | bands[:, None])


def test_noise_is_added_at_its_ratio(batch):
    added = Noise(share=0.5, snr=(20, 20)).apply(batch, Supply(None)).windows - batch.windows
    levels = added.std(dim=(1, 2)) / batch.windows.std(dim=(1, 2))
    assert levels[levels > 0] == pytest.approx(0.1, rel=1e-3)
    assert 80 < (levels > 0).sum() < 120
    clips = Windows(examples([50, 30], size=20, frames=40, seed=1), CPU)
    noisy = (
        Noise(source="supplemental", share=1, snr=(0, 0)).apply(batch, Supply(None, noise=clips.random_windows)).windows
    )
    assert (10 ** (noisy / 10)).sum(dim=(1, 2)) == pytest.approx(
        2 * (10 ** (batch.windows / 10)).sum(dim=(1, 2)), rel=1e-3
    )


def test_supplemental_noise_changes_the_network_and_is_declared(tiny_data):
    data, settings = tiny_data(2025, machines=["fan"]), ["training.augment=[{kind: noise, source: supplemental}]"]
    with pytest.raises(UserError, match="has no such clips"):
        run("dense-ae", 2025, data, epochs=1, settings=settings)
    scores = []
    for hertz in (500, 3000):
        write_audio(data / "dev_data/fan/supplemental/section_00_noise_0000.wav", tone(hertz))
        scores.append(scores_of(done := run("dense-ae", epochs=1, settings=settings).run))
    assert (scores[0] != scores[1], done.system.description.data_augmentation) == (True, "added noise")


def test_arcface_and_adaproj_follow_their_formulas():
    own = torch.tensor([[1.0, 0.0]])
    for settings, scale, margin in [({}, 30, 0.7), ({"margin": 0.3, "scale": 8}, 8, 0.3)]:
        arcface = ArcFace(**settings).build(2, 2)
        arcface.centres.data = torch.eye(2)
        expected = math.log1p(math.exp(scale * math.sin(0.5) - scale * math.cos(0.5 + margin)))
        assert arcface(torch.tensor([[math.cos(0.5), math.sin(0.5)]]), own).item() == pytest.approx(expected, rel=1e-4)
    adaproj = AdaProj(sub_clusters=2).build(4, 2)
    adaproj.centres.data = torch.eye(4)
    # With orthogonal vectors the logit is the length of the projection: 0.6 and 0.8.
    expected = math.log1p(math.exp(math.sqrt(2) * math.log(3) * (0.8 - 0.6)))
    assert adaproj(torch.tensor([[0.36, 0.48, 0.8, 0.0]]), own).item() == pytest.approx(expected, rel=1e-4)


def test_hidden_attributes_are_replaced_by_clusters_of_the_sound():
    for number in range(20):
        write_audio(f"modes/{number:02d}.wav", tone(900 if number % 2 else 200, seed=number))
    settings = ["features.bands=16", "scorer.kind=knn", "network.classes=attributes", "network.pseudo_attributes=2"]
    (model,) = run("lenet-mixup", "pump", "modes", epochs=1, settings=settings).run.models().values()
    assert [name.attributes for name in model.classes] == ["cluster 1", "cluster 2"]


def test_the_default_optimiser_takes_the_steps_of_pytorchs_adamw():
    results = []
    for build in (
        AdamW(betas=(0.8, 0.9)).build,
        lambda groups: torch.optim.AdamW(groups, betas=(0.8, 0.9), fused=True),
    ):
        weights, unused = torch.linspace(-1, 1, 50).requires_grad_(), torch.ones(1, requires_grad=True)
        optimiser = build([{"params": [weights, unused], "lr": 0.1, "weight_decay": 0.1}])
        for step in range(5):
            weights.grad = (weights.detach() + step).sin()
            optimiser.step()
        results.append([*weights.tolist(), unused.item()])
    assert results[0] == results[1]
