"""BEATs, EAT and CED, whose model code is in this project."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from dcase_asd import UserError
from dcase_asd.features.encoders.loading import load_encoder

# The first values of three tokens, from the authors' code with the weights of `checkpoints.py` and `sound()`.
PLACES = [(0, 0), (1, 4), (-1, 2)]  # band, time
REFERENCE = {
    "beats.pt": [[-0.77479, 1.16232, -0.26854], [1.22243, 0.43705, -1.33516], [0.36028, -0.61712, -1.00795]],
    "eat": [[0.26389, -1.11799, -1.02199], [-1.43212, -0.35379, -1.28731], [-2.10866, -0.92428, -0.2673]],
    "ced": [[0.10182, -1.28708, -0.40179], [0.00614, -0.31616, -0.87591], [-0.5344, -0.01437, -1.12095]],
}
BANDS = {"beats.pt": 8, "eat": 8, "ced": 4}


def sound():
    time = np.arange(16000) / 16000
    noise = 0.05 * time * np.random.RandomState(0).standard_normal(len(time))
    return torch.tensor(0.2 * np.sin(2 * np.pi * 440 * time) + 0.01 + noise).float()[None]


@pytest.mark.parametrize("name", REFERENCE)
def test_tokens_are_those_of_the_authors_code(small_encoders, name):
    grid = load_encoder(str(small_encoders / name))(sound()).grid[0]
    assert grid.shape == (BANDS[name], 6, 32)
    np.testing.assert_allclose([grid[place][:3].tolist() for place in PLACES], REFERENCE[name], atol=1e-4)


def test_eats_class_token_is_that_of_the_authors_code(small_encoders):
    class_token = load_encoder(str(small_encoders / "eat"))(sound()).class_token
    np.testing.assert_allclose(class_token[0, :3], [-1.2388, -0.20681, 0.21439], atol=1e-4)


@pytest.mark.parametrize("name", REFERENCE)
def test_clips_of_any_length_are_heard(small_encoders, name):
    encoder = load_encoder(str(small_encoders / name))
    shapes = [encoder(torch.zeros(1, samples)).grid.shape[1:3] for samples in (100, 160_000, 31 * 16_000)]
    assert shapes == [(BANDS[name], 1), (BANDS[name], 62), (BANDS[name], 192)]


@pytest.mark.parametrize("name", REFERENCE)
def test_a_clips_tokens_do_not_depend_on_its_batch(small_encoders, name):
    encoder, quiet = load_encoder(str(small_encoders / name)), sound() / 10_000
    torch.testing.assert_close(encoder(torch.cat([quiet, sound()])).grid[:1], encoder(quiet).grid, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", REFERENCE)
def test_layers_count_from_one_or_from_the_end(small_encoders, name):
    encoder = load_encoder(str(small_encoders / name))
    first, second, before_last, last = (encoder(sound(), layer).grid for layer in (1, 2, -2, -1))
    assert (first.equal(before_last), second.equal(last), first.equal(second)) == (True, True, False)
    with pytest.raises(UserError, match="has layers 1 to 2"):
        encoder(sound(), 3)


def test_a_hub_name_loads_without_the_repositorys_code(small_encoders, monkeypatch):
    asked = []

    def download(model, name, revision):
        asked.append((model, name, revision))
        return str(small_encoders / "eat" / name)

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "hf_hub_download", download)
    assert load_encoder("owner/eat", "v2")(sound()).grid.shape == (1, 8, 6, 32)
    assert asked == [("owner/eat", "config.json", "v2"), ("owner/eat", "model.safetensors", "v2")]


@pytest.mark.parametrize("name", ["eat", "ced"])
def test_weights_under_other_names_are_refused(small_encoders, name):
    weights = Path(shutil.copytree(small_encoders / name, name), "model.safetensors")
    save_file({f"module.{key}": value for key, value in load_file(small_encoders / weights).items()}, weights)
    with pytest.raises(UserError, match="no weights that fit"):
        load_encoder(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"embed_dim": 64}, "no weights that fit"),
        ({"depth": 1}, r"no place for blocks\.1"),
        ({"layer_norm_first": True}, "unsupported: layer_norm_first"),
    ],
)
def test_settings_that_do_not_fit_are_refused(small_encoders, change, message):
    config = Path(shutil.copytree(small_encoders / "eat", "eat"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        load_encoder("eat")


@pytest.mark.parametrize("lost", ["encoder.layers.1.fc1.weight", "encoder.pos_conv.0.weight_g"])
def test_a_beats_checkpoint_that_lacks_a_weight_is_refused(small_encoders, lost):
    checkpoint = torch.load(small_encoders / "beats.pt", weights_only=True)
    del checkpoint["model"][lost]
    torch.save(checkpoint, "beats.pt")
    with pytest.raises(UserError, match=f"no weights that fit {lost}"):
        load_encoder("beats.pt")


def test_code_in_a_checkpoint_is_not_run():
    class MakesAFile:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"cfg": MakesAFile(), "model": {}}, "beats.pt")
    with pytest.raises(UserError, match="holds code, which is never run"):
        load_encoder("beats.pt")
    assert not Path("ran").exists()


def test_files_that_are_no_beats_checkpoint_are_explained():
    Path("page.pt").write_text("<?xml version='1.0'?><Error>AuthenticationFailed</Error>")
    torch.save({"weight": torch.zeros(1)}, "other.pt")
    for model, message in {"page.pt": "really an error page", "other.pt": "official BEATs checkpoint"}.items():
        with pytest.raises(UserError, match=message):
            load_encoder(model)
