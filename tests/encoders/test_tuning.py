import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.numpy import load_file

from dcase_asd import UserError, package, predict, run
from dcase_asd.features.encoders.loading import load_encoder
from dcase_asd.networks.base import Batch, build_network
from dcase_asd.networks.specs import LoraSpec, Shape
from tests.encoders.checkpoints import write_beats
from tests.helpers import ROOT, scores_of, tone

pytest.importorskip("peft")

QUICK = ["network.model=beats.pt", "network.frames=8000", "network.rank=4", "training.epochs=1"]


def build(model, seed=0, **settings):
    spec = LoraSpec(model=str(model), rank=4, **settings)
    return build_network(spec, Shape(8000, 1, 2), seed, torch.device("cpu"))


def two_tones():
    windows = torch.stack([torch.tensor(tone(hertz, seed=hertz)).float() for hertz in (300, 2000, 301, 2001)])
    return Batch(windows[:, :, None], torch.eye(2).repeat(2, 1), torch.zeros(4, dtype=bool), torch.zeros(4, 2))


@pytest.mark.parametrize(
    ("name", "pooling", "adapted"),
    [("beats.pt", "attentive", 4), ("eat", "class-token", 2), ("ced", "mean", 2), ("ast", "class-token", 4)],
)
def test_what_is_saved_is_all_that_training_changes(small_ast, name, pooling, adapted):
    network, batch = build(small_ast.with_name(name), pooling=pooling), two_tones()
    before = {key: tensor.clone() for key, tensor in network.state_dict().items()}
    optimiser, first_loss = torch.optim.Adam(network.train().parameters(), 0.01), network.loss(batch).item()
    for _ in range(20):
        optimiser.zero_grad()
        network.loss(batch).backward()
        optimiser.step()
    assert network.loss(batch).item() < first_loss / 2
    saved = network.trained_state()
    assert {key for key, tensor in network.state_dict().items() if not tensor.equal(before[key])} == saved.keys()
    assert sum(key.startswith("encoder.") for key in saved) == 2 * adapted
    again = build(small_ast.with_name(name), seed=1, pooling=pooling)
    again.load_trained(saved)
    assert again.embed(batch).equal(network.eval().embed(batch))


@pytest.mark.parametrize("name", ["beats.pt", "eat", "ced", "ast"])
def test_it_trains_in_bf16(small_ast, name):
    network = build(small_ast.with_name(name)).train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = network.loss(two_tones())
    loss.backward()
    assert loss.item() == pytest.approx(network.loss(two_tones()).item(), abs=0.2)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters() if parameter.requires_grad)


@torch.no_grad()
def test_the_scorer_gets_the_heads_embedding_or_one_for_each_band(small_encoders):
    networks = [build(small_encoders / "beats.pt", embedding=embedding) for embedding in ("head", "bands")]
    assert [network.embed(two_tones()).shape for network in networks] == [(4, 256), (4, 8, 32)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adapt": ["qkv"]}, "Unknown linear layer 'qkv'.*q_proj"),
        ({"pooling": "class-token"}, "has no class token"),
        ({"layer": 0}, "No adapter has an effect"),
        ({"layer": 3}, "has layers 1 to 2"),
    ],
)
def test_settings_that_do_not_suit_the_encoder_are_explained(small_encoders, settings, message):
    with pytest.raises(UserError, match=message):
        build(small_encoders / "beats.pt", **settings)


def test_a_missing_checkpoint_says_where_to_get_it(tiny_data):
    with pytest.raises(UserError, match=r"BEATs_iter3\.pt does not exist.*github\.com/microsoft/unilm"):
        run("beats-lora", 2023, tiny_data(2023))


def test_the_encoder_is_declared_and_is_not_in_the_saved_model(tiny_data):
    write_beats(Path("beats.pt"))
    run(
        "beats-lora",
        2023,
        tiny_data(2023, machines=["fan", "slider", "ToyTank"], parts=["dev", "eval"]),
        settings=QUICK,
    )
    models = list(Path("dcase-workspace/runs").rglob("*.safetensors"))
    of_encoder = [name for model in models for name in load_file(model) if "encoder." in name]
    assert {name.split(".")[-3] for name in of_encoder} == {"lora_A", "lora_B"}
    with zipfile.ZipFile(package(["beats-lora"], rehearsal=True).path) as archive:
        (meta,) = (yaml.safe_load(archive.read(name)) for name in archive.namelist() if name.endswith("meta.yaml"))
    assert meta["system"]["description"]["external_data_usage"] == "pre-trained model"
    assert [one["name"] for one in meta["system"]["external_datasets"]] == ["beats.pt"]


def test_new_weights_in_the_same_file_reuse_nothing(tiny_data):
    data = tiny_data(2023)
    write_beats(Path("beats.pt"))
    before = scores_of(run("beats-lora", 2023, data, settings=QUICK).run)
    write_beats(Path("beats.pt"), seed=1)
    with pytest.raises(UserError, match="has changed since"):
        predict(next(data.glob("dev_data/fan/test/*.wav")))
    after = scores_of(run("beats-lora", 2023, data, settings=QUICK).run)
    assert all(after[clip] != score for clip, score in before.items())


def test_reading_the_recipes_imports_no_torch():
    code = (
        "import sys; from dcase_asd.detection.recipe.loading import load_recipe; "
        "[load_recipe(name).identity() for name in ('beats-knn', 'beats-lora', 'eat-lora')]; "
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


@pytest.mark.parametrize("name", ["beats.pt", "eat", "ced", "ast"])
def test_between_gets_each_layers_output_and_gives_the_next_its_input(small_ast, name):
    encoder, sound, seen = load_encoder(small_ast.with_name(name)), two_tones().waveforms, []
    plain = encoder(sound).grid
    assert encoder(sound, between=lambda layer, tokens: seen.append((layer, tokens.shape[2])) or tokens).grid.equal(
        plain
    )
    assert seen == [(1, encoder.size), (encoder.depth, encoder.size)]
    swapped = encoder(sound, between=lambda layer, tokens: tokens.flip(0) if layer == 1 else tokens).grid
    torch.testing.assert_close(swapped, plain.flip(0))
