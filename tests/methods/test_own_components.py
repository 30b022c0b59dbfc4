"""Losses, poolings, augmentations, optimisers and features with several channels, from a plug-in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file

import dcase_asd as asd
from dcase_asd.detection.recipe.loading import load_recipe
from dcase_asd.networks.autoencoder import DenseAutoencoder
from dcase_asd.networks.training.jobs import result_path
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.networks.training.settings import Training
from tests.encoders.checkpoints import write_eat
from tests.helpers import scores_of, tone, write_audio
from tests.training.jobs import CPU, job

PLUGIN = """
import random
import numpy as np, torch
import dcase_asd as asd

class Gain(asd.Augmentation):
    kind: str = "gain"

    def apply(self, batch, supply):
        return batch._replace(windows=batch.windows * np.random.uniform(1, 2) + random.random())

class Forgetful(torch.optim.Optimizer):
    def step(self):
        for group in self.param_groups:
            group["count"] += 1
            for weights in group["params"]:
                state = self.state[weights]
                state["last"] = [*state.get("last", [])[-1:], weights.grad.sign()]
                state["steps"] = state.get("steps", 0) + 1
                weights.data -= group["lr"] * sum(state["last"]) / (state["steps"] + group["count"])

class ForgetfulSpec(asd.Optimizer):
    kind: str = "forgetful"

    def build(self, groups):
        return Forgetful(groups, {"count": 0})

class Levels(asd.Features):
    kind: str = "levels"

    def extractor(self, device):
        return lambda samples: samples.reshape(*samples.shape[:-1], -1, 4, 100).std(axis=-1)

class Head(asd.Network):
    def __init__(self, spec, shape):
        super().__init__()
        self.encoder = asd.load_encoder(spec.model, tune=spec.tune, rank=2)
        self.head = torch.nn.Linear(self.encoder.size, 4)
        self.objective = spec.loss.build(4, shape.classes)

    def embed(self, batch):
        return self.head(self.encoder(batch.waveforms).flat.mean(dim=1))

    def loss(self, batch):
        return self.objective(self.embed(batch), batch.classes)

class HeadSpec(asd.ClassifierSpec):
    kind: str = "head"
    model: str
    tune: str = "none"
    loss: asd.Loss = "arcface"

    def build(self, shape):
        return Head(self, shape)
"""


@pytest.fixture(autouse=True)
def _plugin():
    Path("mine.py").write_text(PLUGIN)
    asd.load_plugin("mine.py")


def test_each_component_and_each_of_its_settings_is_part_of_the_system():
    changes = [
        {},
        {"network.loss": "arcface"},
        {"network.loss": "arcface", "network.loss.margin": 0.3},
        {"network.loss": "adaproj"},
        {"network.pooling": "max"},
        {"network.tune": "all"},
        {"training.optimizer": "sgd"},
        {"training.optimizer.betas": [0.8, 0.9]},
        {"training.augment": ["specaugment"]},
        {"training.augment": ["noise"]},
        {"training.augment": ["gain"]},
    ]
    recipes = [load_recipe("eat-lora", change) for change in changes]
    assert len({str(recipe.identity()) for recipe in recipes}) == len(changes)
    assert [load_recipe(one.model_dump(mode="json")).identity() for one in recipes] == [
        one.identity() for one in recipes
    ]
    assert load_recipe("eat-lora", {"network.loss": {"kind": "arcface", "margin": 0.3}}) == recipes[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.loss": "arcfase"}, "network.loss: Unknown loss 'arcfase'. Did you mean 'arcface'"),
        ({"network.loss.margin": 0.3}, "network.loss.margin: unknown key"),
        ({"features.channels": [0, 0]}, "a channel twice"),
        ({"features.channels": [0, 1], "features.cancel_far": True}, "cannot be combined"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(asd.UserError, match=message):
        load_recipe("eat-lora", settings)


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "forgetful"])
def test_any_optimiser_and_augmentation_resumes_to_the_same_bytes(tmp_path, optimizer):
    training = Training(epochs=3, batch_size=50, optimizer=optimizer, augment=["gain"], schedule="cosine")
    whole, broken = (replace(job(tmp_path / name, "autoencoder"), training=training) for name in "ab")
    list(Trainer(whole, CPU).run())
    while not result_path(broken.folder).exists():
        steps = Trainer(broken, CPU).run()
        for _ in range(4):
            next(steps, None)
        steps.close()
    assert result_path(broken.folder).read_bytes() == result_path(whole.folder).read_bytes()
    assert not whole.can_be_replayed


@pytest.mark.parametrize(("tune", "saved"), [("none", 0), ("lora", 4), ("all", 29)])
def test_a_model_holds_what_was_trained_of_a_plugins_encoder(tiny_data, tune, saved):
    pytest.importorskip("peft")
    write_eat(Path("eat"))
    recipe = {"features": "waveform", "network": {"kind": "head", "model": "eat", "tune": tune}, "scorer": "knn"}
    done = asd.run(recipe, 2023, data := tiny_data(2023), epochs=2).run
    weights = load_file(next(done.folder.glob("models/*")))
    assert sum(name.startswith("network/encoder.") for name in weights) == saved
    clip = min(data.glob("dev_data/fan/test/*"))
    assert asd.predict(clip)[0].score == scores_of(done)["fan", clip.name]
    write_eat(Path("eat"), seed=1)
    assert scores_of(asd.run(recipe, epochs=2).run) != scores_of(done)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("dense-ae", ["features.kind=levels"]),
        ("dense-ae", ["features.normalise=true"]),
        ("spectral-knn", []),
        ("twfr-gmm", []),
        ("multibranch-adacos", ["network.frames=70016", "network.fft_sizes=[1024]"]),
        ("eat-full", ["network.model=eat", "network.frames=8000"]),
    ],
)
def test_a_score_hears_both_channels(tiny_data, recipe, settings):
    write_eat(Path("eat"))
    data = tiny_data(2026, machines=["fan"])
    done = asd.run(recipe, 2026, data, epochs=1, settings=["features.channels=[0,1]", *settings]).run
    sound = soundfile.read(clip := min(data.glob("dev_data/fan/test/*")))[0]
    other = write_audio("other.wav", sound + np.outer(tone(2000), [0, 0.1]))
    same, changed = (asd.predict(one, machine="fan")[0].score for one in (clip, other))
    assert same == scores_of(done)["fan", clip.name] != changed
    with pytest.raises(asd.UserError, match=r"1 channel\(s\), but features.channels is \[0, 1\]"):
        asd.explain(write_audio("mono.wav", sound[:, 0]), machine="fan")
    if recipe != "twfr-gmm" and "features.kind=levels" not in settings:
        assert asd.explain(clip).picture.exists()


def test_supplemental_noise_is_added_to_the_audio_of_a_plugins_features(tiny_data, monkeypatch):
    data, ratios, loss = tiny_data(2025, machines=["fan"]), [], DenseAutoencoder.loss
    write_audio(data / "dev_data/fan/supplemental/section_00_noise_0000.wav", tone(3000, 0.3))

    def watched(network, batch):
        ratios.append((network.training, batch.windows.square().mean().item()))
        return loss(network, batch)

    monkeypatch.setattr(DenseAutoencoder, "loss", watched)
    noise = "training.augment=[{kind: noise, source: supplemental, share: 1, snr: [-10, -10]}]"
    asd.run("dense-ae", 2025, data, epochs=1, settings=["features.kind=levels", noise])
    noisy, clean = (np.mean([power for is_training, power in ratios if is_training == wanted]) for wanted in (1, 0))
    assert noisy / clean == pytest.approx(11, rel=0.25)
