import json
import os
import pickle
import re
import shutil
import sys
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

from dcase_asd import UserError, explain, predict, run, threshold
from dcase_asd.evaluation.explanation import picture
from tests.helpers import own_recordings, scores_of, tone, write_audio


@pytest.mark.parametrize("recipe", ["spectral-knn", "dense-ae"])
def test_a_copied_model_gives_the_scores_of_score_without_a_workspace(cli, recipe):
    done = run(recipe, "pump", own_recordings(), epochs=2, settings=["features.channel=0"], device="cpu").run
    expected = {f"recordings/{name}": value for (_, name), value in scores_of(done).items()}
    shutil.copy(next(done.folder.glob("models/*")), "pump.safetensors")
    shutil.rmtree("dcase-workspace")
    result = cli("predict", "recordings/test", "--model", "pump.safetensors", "--json", "--device", "cpu")
    assert {row["clip"]: row["score"] for row in json.loads(result.out)["clips"]} == expected
    assert not Path("dcase-workspace").exists()


def test_a_saved_model_scores_with_its_own_feature_settings():
    done = run("twfr-gmm", "pump", own_recordings(), settings=["features.bands=20", "features.hop=100"]).run
    (alone,) = predict("recordings/test/faulty/0.wav", model=done.folder / "models")
    assert (alone.score, alone.verdict) == (scores_of(done)["pump", "test/faulty/0.wav"], "anomalous")


def test_the_machine_and_section_come_from_the_path_or_are_asked_for(tiny_data):
    data = tiny_data()
    expected = scores_of(run("spectral-knn", 2021, data).run)
    clip = max((data / "dev_data/slider/target_test").iterdir())
    assert predict(clip)[0].score == expected["slider", clip.name]
    shutil.copy(clip, "today.wav")
    with pytest.raises(UserError, match="--machine: fan, slider"):
        predict("today.wav")
    with pytest.raises(UserError, match="--section: 0, 1, 2"):
        predict("today.wav", machine="slider")
    assert predict("today.wav", machine="slider", section=2)[0].score == expected["slider", clip.name]


def test_a_clips_name_stays_text_in_the_terminal(cli):
    run("spectral-knn", "pump", own_recordings())
    printed = cli("predict", write_audio("[red]:smile: \x1b[2J.wav", tone(200))).out
    assert ("[red]:smile:" in printed, "\x1b" in printed) == (True, False)


class _Payload:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_a_pickle_is_no_model():
    Path("model.safetensors").write_bytes(pickle.dumps(_Payload()))
    with pytest.raises(UserError, match=r"model\.safetensors is not a saved model"):
        predict(write_audio("a.wav", tone(200)), model="model.safetensors")
    assert not Path("ran").exists()


def test_a_model_that_was_damaged_in_copying_is_named():
    content = next(run("spectral-knn", "pump", own_recordings()).run.folder.glob("models/*")).read_bytes()
    other_threshold = re.sub(rb'(value\\":)\d', rb"\g<1>9", content, count=1)
    for damaged in (content[:-1000], content[:-20_000] + bytes(20_000), other_threshold):
        Path("copy.safetensors").write_bytes(damaged)
        with pytest.raises(UserError, match=r"copy\.safetensors is .*Copy or train it again"):
            predict("recordings/test", model="copy.safetensors")


@pytest.fixture
def panels(monkeypatch):
    """What `explain` drew."""
    drawn = []
    monkeypatch.setattr(
        "dcase_asd.commands.explain.draw", lambda title, some: drawn.extend(some) or picture.draw(title, some)
    )
    return drawn


def test_protopnet_shows_the_training_clip_of_its_prototype(panels):
    run("protopnet", "press", own_recordings(seconds=6), epochs=5)
    explanation = explain("recordings/test/faulty/0.wav")
    name = panels[-1].title.removeprefix("The prototype, in ")
    own = explain(Path("recordings", name))
    assert (name in explanation.sentence, own.prediction.score) == (True, pytest.approx(0, abs=1e-9))
    assert panels[-2].boxes == panels[-1].boxes == panels[3].boxes
    assert panels[1].heat.shape == (5, 8)
    assert matplotlib.image.imread(explanation.picture).shape[1] == 1200


def test_the_autoencoders_error_is_where_the_fault_is(panels):
    run(
        "dense-ae",
        "pump",
        own_recordings(seconds=1),
        epochs=150,
        settings=["training.learning_rate=0.01", "training.batch_size=64"],
    )
    beep = np.r_[np.zeros(8000), tone(3000, 0.25, noise=0), np.zeros(4000)]
    explain(write_audio("$beep_{.wav", tone(200, 1, seed=99) + beep))
    frame, band = np.unravel_index(panels[1].values.argmax(), panels[1].values.shape)
    assert 0.5 <= frame * panels[1].seconds_per_frame <= 0.75
    assert band == pytest.approx(picture.band_of([3000], 128)[0], abs=2)


def test_spectral_knn_shows_the_bands_of_its_score_beside_the_nearest_clip(panels):
    run("spectral-knn", "pump", own_recordings())
    explanation = explain("recordings/test/faulty/0.wav")
    assert panels[1].values.sum() / 41 == pytest.approx(explanation.prediction.score)  # the 41st row is silent here
    assert "Least normal: peaks at 2.3-3.3 kHz" in explanation.sentence
    assert "The nearest normal clip is hum 7.wav" in explain("recordings/hum 7.wav").sentence


def test_a_model_of_own_recordings_carries_a_new_threshold_elsewhere():
    run("spectral-knn", "pump", own_recordings())
    variant, (section,) = threshold(settings=["threshold.quantile=0.5"])
    model = shutil.copy(variant.folder / "models/pump_section_00.safetensors", "pump.safetensors")
    shutil.rmtree("dcase-workspace")
    assert predict("recordings/test", model=model)[0].threshold == section.threshold.value


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8_can_be_drawn(cli):
    run("spectral-knn", "pump", own_recordings())
    clip = shutil.copy("recordings/hum 0.wav", os.fsdecode(b"L\xfcfter.wav"))
    assert cli("predict", clip, "--plot", "a.png", "--csv", "a.csv").code == cli("explain", clip).code == 0
