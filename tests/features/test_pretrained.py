import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from dcase_asd import UserError, predict, run
from dcase_asd.data.dataset import Segment
from dcase_asd.features.encoders.base import Encoder, Tokens
from dcase_asd.features.encoders.loading import load_encoder
from dcase_asd.features.extraction import extract
from dcase_asd.features.pooling import Pooling
from dcase_asd.features.pretrained import Pretrained
from dcase_asd.support.progress import SILENT
from tests.encoders.checkpoints import write_beats, write_ced
from tests.helpers import tone, write_audio


def tokens(folder, samples, layer=0):
    return load_encoder(str(folder))(torch.tensor(samples[None]).float(), layer).grid[0].numpy()


def test_ast_tokens_are_arranged_by_band_and_then_by_time(small_ast):
    """Before the first layer a token depends only on its own patch, so a high beep at the end moves one corner."""
    quiet = tone(100, 1.2)
    beep = np.zeros_like(quiet)
    beep[-2400:] = tone(3800, 0.15, noise=0) * np.hanning(2400)
    moved = np.linalg.norm(tokens(small_ast, quiet + beep) - tokens(small_ast, quiet), axis=2)
    assert moved.shape == (2, 11)
    assert np.unravel_index(moved.argmax(), moved.shape) == (1, 10)
    assert moved[:, :8].max() == 0
    assert moved[0].max() < 0.1 * moved.max()


def test_padding_is_dropped_and_a_long_clip_is_heard_to_its_end(small_ast):
    assert [tokens(small_ast, tone(100, seconds)).shape[1] for seconds in (0.1, 0.5, 3.6)] == [1, 4, 33]


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ("mean", 1),
        ("max", 3),
        ({"kind": "generalised-mean", "exponent": 2}, 3**0.5),
        ({"kind": "relative-deviation", "power": 0}, 1),
        ({"kind": "relative-deviation", "power": 2}, 3 * 4 / (2 * 1.5**2 + 4)),
        ({"kind": "relative-deviation", "power": 2, "exponent": 2}, (9 * 4 / (2 * 1.5**2 + 4)) ** 0.5),
    ],
)
def test_poolings_follow_their_formulas(pooling, expected):
    pool = Pooling.of_kind(pooling).pool
    assert pool(Tokens(torch.tensor([0.0, 0.0, 3.0]).view(1, 1, 3, 1))).item() == pytest.approx(expected)
    assert pool(Tokens(torch.ones(1, 1, 3, 1))).item() == pytest.approx(1)


@pytest.mark.parametrize("name", ["beats.pt", "eat", "ced", "ast"])
def test_several_layers_and_channels_are_each_ones_bands_in_turn(small_ast, name):
    model, both = str(small_ast.with_name(name)), np.float32([tone(300), tone(900)])
    each = [Pretrained(model=model, layer=layer).extractor("cpu")(one) for one in both for layer in (2, 1)]
    together = Pretrained(model=model, layers=(-1, 1), channels=(0, 1)).extractor("cpu")(both)
    np.testing.assert_allclose(together, np.concatenate(each), atol=1e-5)
    assert np.abs(each[0] - each[1]).max() > 1e-2


def test_frozen_features_refuse_a_pooling_that_has_to_learn(small_ast):
    with pytest.raises(UserError, match="'attentive' has weights to learn"):
        Pretrained(model=str(small_ast), pooling="attentive").extractor("cpu")


def test_batches_give_the_features_of_single_clips_whatever_their_lengths(small_encoders, monkeypatch):
    features, sizes = Pretrained(model=str(small_encoders / "eat"), layer=2), []
    segments = [Segment(write_audio(f"{n}.wav", tone(200 * n + 100, 0.5 + n // 3 / 4))) for n in range(5)]
    alone, on_batches = list(extract(features, segments, "cpu", SILENT)), features._on_batches("cpu")
    monkeypatch.setattr(Pretrained, "batch_extractor", lambda *_: lambda x: sizes.append(len(x)) or on_batches(x))
    np.testing.assert_allclose(list(extract(features, segments, "cpu", SILENT)), alone, atol=1e-5)
    assert sizes == [3, 2]


def test_a_real_encoder_loads_by_name():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("openai/whisper-tiny", "config.json")
    except Exception as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")
    extract = Pretrained(model="openai/whisper-tiny", layer=2).extractor("cpu")
    low, again, high = (extract(tone(hertz, 1, seed=hertz).astype(np.float32)) for hertz in (300, 301, 3000))
    assert low.shape == (1, 384)
    assert np.linalg.norm(low - again) < np.linalg.norm(low - high)


def test_a_layer_that_does_not_exist_is_named(small_ast):
    with pytest.raises(UserError, match="has layers 1 to 2"):
        tokens(small_ast, tone(100), layer=6)


def test_weights_that_are_an_error_page_are_reported(small_ast, tmp_path):
    folder = shutil.copytree(small_ast, tmp_path / "encoder")
    before = Pretrained(model=str(folder)).identity()
    (folder / "model.safetensors").write_text("<?xml version='1.0'?><Error>AuthenticationFailed</Error>")
    assert Pretrained(model=str(folder)).identity() != before
    with pytest.raises(UserError, match="really an error page"):
        Pretrained(model=str(folder)).extractor("cpu")


def test_a_models_own_code_does_not_run_unasked(small_ast, tmp_path):
    folder = shutil.copytree(small_ast, tmp_path / "encoder")
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "made-up", "auto_map": classes}))
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="brings its own code"):
        Pretrained(model=str(folder)).extractor("cpu")
    assert not (tmp_path / "ran").exists()


def test_stored_systems_keep_their_identity(small_ast):
    assert Pretrained().identity() == (("pretrained", {}, ""), ())
    files = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(small_ast.iterdir()))
    assert Pretrained(model=str(small_ast)).identity() == (("pretrained", {"model": str(small_ast)}, ""), files)


@pytest.mark.parametrize(
    ("write", "model", "weights"), [(write_beats, "beats.pt", "beats.pt"), (write_ced, "ced", "ced/model.safetensors")]
)
def test_new_weights_of_the_same_size_and_time_are_another_encoder(tmp_path, write, model, weights):
    features, samples, results = Pretrained(model=model, layer=1), tone(300).astype(np.float32), []
    for seed in (0, 1):
        write(tmp_path / model, seed)
        os.utime(weights, (0, 0))
        results.append((features.identity(), features.full_version(), features.extractor("cpu")(samples).tolist()))
    assert all(before != after for before, after in zip(*results, strict=True))


def test_a_missing_checkpoint_says_where_to_get_it(tiny_data):
    with pytest.raises(UserError, match=r"BEATs_iter3\.pt does not exist.*github\.com/microsoft/unilm"):
        run("beats-knn", 2023, tiny_data(2023))


def test_a_checkpoint_that_was_named_for_training_need_not_be_named_again(tiny_data, small_encoders):
    data = tiny_data(2023)
    run("beats-knn", 2023, data, settings=[f"features.model={small_encoders / 'beats.pt'}"])
    assert np.isfinite(predict(next(data.glob("dev_data/fan/test/*.wav")), recipe="beats-knn")[0].score)


def test_threads_get_their_own_hidden_states(small_ast):
    extract = Pretrained(model=str(small_ast), layer=1).extractor("cpu")
    clips = [tone(100 * number, seed=number).astype(np.float32) for number in range(1, 33)]
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(extract, clips))
    np.testing.assert_allclose(together, [extract(clip) for clip in clips], atol=1e-5)


def test_mps_is_used_from_one_thread(monkeypatch):
    callers = set()

    class Recorder(Encoder):
        depth, size = 6, 1

        def encode(self, samples, layers, between):
            callers.add(threading.get_ident())
            return [Tokens(samples[:, None, None])]

    monkeypatch.setattr("dcase_asd.support.devices.choose_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr(Pretrained, "_encoder", lambda *_: Recorder())
    extract, all_started = Pretrained().extractor("mps"), threading.Barrier(4)

    def work(value):
        all_started.wait()
        return extract(np.full(1, value, np.float32)).item()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [0, 1, 2, 3]
    assert len(callers) == 1
