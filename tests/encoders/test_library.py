"""Encoders that `transformers` loads."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from dcase_asd import UserError
from dcase_asd.features.encoders.loading import load_encoder
from tests.helpers import tone

transformers = pytest.importorskip("transformers")


def batch(samples):
    return torch.tensor(samples[None]).float()


def save_wav2vec2(folder, rate):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(conv_dim=[8] * 7, **sizes)).eval()
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=rate).save_pretrained(folder)
    return model


@pytest.mark.parametrize("rate", [24_000, 48_000])
def test_an_encoder_hears_the_sound_at_its_own_rate(rate):
    model = save_wav2vec2("encoder", rate)
    own = batch(tone(440, 1, rate, noise=0))
    with torch.no_grad():
        expected = model((own - own.mean()) / own.std()).last_hidden_state
    grid = load_encoder("encoder")(batch(tone(440, 1, noise=0))).grid
    torch.testing.assert_close(grid[:, 0, 2:-2], expected[:, 2:-2], atol=0.01, rtol=0)


def test_clap_tokens_are_arranged_by_band_and_then_by_time():
    text = {"vocab_size": 8, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 16, "depths": [1, 1], "num_attention_heads": [1, 1]}
    transformers.ClapModel(transformers.ClapConfig(text_config=text, audio_config=audio)).save_pretrained("clap")
    transformers.ClapFeatureExtractor(truncation="rand_trunc").save_pretrained("clap")
    encoder, quiet = load_encoder("clap"), tone(100, 5)
    beep = np.zeros_like(quiet)
    beep[64_000:65_600] = tone(4000, 0.1, noise=0) * np.hanning(1600)
    moved = (encoder(batch(quiet + beep), 0).grid - encoder(batch(quiet), 0).grid)[0].norm(dim=2)
    band, time = np.unravel_index(moved.argmax().item(), moved.shape)
    assert (encoder.sample_rate, moved.shape) == (48_000, (16, 128))
    assert band in (10, 11)
    assert time / 128 == pytest.approx(4.05 / 5, abs=0.02)


def test_weights_under_other_names_are_refused(small_ast):
    weights = Path(shutil.copytree(small_ast, "ast"), "model.safetensors")
    save_file({f"module.{name}": value for name, value in load_file(small_ast / weights.name).items()}, weights)
    with pytest.raises(UserError, match="no weights that fit"):
        load_encoder("ast")


def test_weights_of_another_size_are_refused(small_ast):
    config = Path(shutil.copytree(small_ast, "ast"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"intermediate_size": 64}))
    with pytest.raises(UserError, match="no weights that fit"):
        load_encoder("ast")


def test_a_weight_that_only_pre_training_uses_may_be_missing():
    weights = save_wav2vec2("encoder", 16_000).state_dict()
    del weights["masked_spec_embed"]
    save_file(weights, "encoder/model.safetensors")
    assert load_encoder("encoder")(batch(tone(440, 1))).grid.shape == (1, 1, 49, 16)


def test_a_model_without_hidden_states_is_explained():
    config = transformers.EncodecConfig(hidden_size=8, num_filters=2, codebook_size=1024, num_lstm_layers=1)
    transformers.EncodecModel(config).save_pretrained("codec")
    transformers.EncodecFeatureExtractor().save_pretrained("codec")
    with pytest.raises(UserError, match="gives no hidden states"):
        load_encoder("codec")(batch(tone(440)))


def test_a_release_that_mixes_up_threads_is_refused(small_ast, monkeypatch):
    monkeypatch.setattr("transformers.__version__", "5.1.0")
    with pytest.raises(UserError, match=r"5\.1\.0 gives wrong hidden states.*transformers>=5\.2"):
        load_encoder(str(small_ast))
