"""`predict`, `evaluate` and `report` change nothing, and need nothing that they do not use."""

import shutil
from pathlib import Path

import pytest

from dcase_asd import evaluate, predict, report, run, train
from tests.helpers import command, modification_times, own_recordings, tone, write_audio


def unmount(folder):
    shutil.rmtree(folder)
    folder.mkdir()


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: write_audio(folder / "today.wav", tone(3000)),
        lambda folder: (folder / "half copied.wav").write_bytes(b"RIFF"),
        unmount,
        shutil.rmtree,
    ],
    ids=["a new clip", "a broken file", "an empty mount point", "no folder"],
)
def test_what_happens_to_the_data_folder_stops_nothing(change, monkeypatch):
    folder = own_recordings()
    official_score = run("spectral-knn", "pump", folder).leaderboard.systems[0].official_score
    clip = shutil.copy(folder / "test/faulty/0.wav", "clip.wav")
    expected, before = predict(clip), modification_times()
    change(folder)
    monkeypatch.setattr("filelock.FileLock", None)  # a read-only workspace can take no lock
    assert (predict(clip), evaluate().systems[0].official_score) == (expected, official_score)
    assert report().exists()
    assert modification_times() == before


def test_the_old_model_serves_until_the_new_one_is_trained(cli):
    run("spectral-knn", "pump", own_recordings())
    expected = predict("recordings/test")
    write_audio("recordings/more.wav", tone(200, seed=60))
    train("twfr-gmm")  # which records the new clip
    assert predict("recordings/test", recipe="spectral-knn") == expected
    assert "Its earlier model is used" in cli("predict", "recordings/test", "--recipe", "spectral-knn").err


@pytest.mark.parametrize("recipe", ["spectral-knn", "twfr-gmm"])
def test_predict_imports_no_heavy_library(recipe, monkeypatch):
    run(recipe, "pump", own_recordings())
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = command("predict", Path("recordings/test"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "numpy" in imported) == (0, True)
    assert not imported & {"pandas", "librosa", "torch", "sklearn"}
