"""Shared by tests in several folders."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from dcase_asd.challenge.score_files import read_scores
from dcase_asd.detection.recipe.loading import builtin_recipes

ROOT = Path(__file__).parents[1]
ALL_TESTS = bool(os.environ.get("DCASE_ASD_ALL_TESTS"))  # CI sets it
RECIPES = [name for name in builtin_recipes() if not name.startswith("embedding-")]  # those that take audio
COMMAND = [sys.executable, "-m", "dcase_asd"]

slow = pytest.mark.skipif(not ALL_TESTS, reason="slow; .ci/run includes it")

_SMALL_MULTIBRANCH = ["network.frames=70016", "network.fft_sizes=[1024]", "training.batch_size=8"]
_SMALL_LORA = ["training.epochs=1", "network.frames=8000", "network.rank=4"]


def quick_settings(recipe, encoder=None):
    """Settings that make a built-in recipe take a second or two. `encoder` is the fixture `small_ast`."""
    beats, eat = (encoder and encoder.with_name(name) for name in ("beats.pt", "eat"))
    return {
        "lenet-mixup": ["training.epochs=1", "features.bands=32"],
        "multibranch-adacos": ["training.epochs=1", *_SMALL_MULTIBRANCH],
        "pretrained-knn": [f"features.model={encoder}", "features.layer=1"],
        "beats-knn": [f"features.model={beats}"],
        "beats-lora": [f"network.model={beats}", *_SMALL_LORA],
        "eat-full": [f"network.model={eat}", *_SMALL_LORA],
        "eat-lora": [f"network.model={eat}", *_SMALL_LORA],
    }.get(recipe, ["training.epochs=1"])


def scores_of(run, part="dev"):
    """By machine type and clip name."""
    files = run.files(part).scores
    return {(group.machine, name): score for group, path in files.items() for name, score in read_scores(path).items()}


def is_log(path):
    """These hold times, and so differ from run to run."""
    return path.name in ("training.csv", "epochs.jsonl") or "tensorboard" in path.parts


def csv_bytes(folder):
    files = (path for path in sorted(Path(folder).rglob("*.csv")) if not is_log(path))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def logged_epochs(folder):
    """The rows of each training log below the folder, without their times."""
    logs = {path.relative_to(folder): path.read_text().splitlines() for path in Path(folder).rglob("training.csv")}
    return {path: sorted(line.split(",")[:5] for line in lines[1:]) for path, lines in logs.items()}


def modification_times(folder="dcase-workspace"):
    return {
        path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.*") if path.is_file() and path.name != ".lock"
    }


def tone(hertz, seconds=0.5, rate=16000, noise=0.01, seed=0):
    time = np.arange(round(seconds * rate)) / rate
    return 0.2 * np.sin(2 * np.pi * hertz * time) + noise * np.random.default_rng(seed).standard_normal(len(time))


def write_audio(path, samples, rate=16000, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def own_recordings(folder="recordings", seconds=0.5):
    """A hum to train on, the same hum as normal test clips, and a whistle on top of it as faulty ones."""
    folder = Path(folder)
    for number in range(12):
        write_audio(folder / f"hum {number}.wav", tone(200, seconds, seed=number))
    for number in range(3):
        write_audio(folder / f"test/normal/{number}.wav", tone(200, seconds, seed=20 + number))
        write_audio(
            folder / f"test/faulty/{number}.wav", tone(200, seconds, seed=30 + number) + tone(3000, seconds) / 4
        )
    return folder


def command(*arguments, **options):
    """Run the command line in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def hum(seconds, seed=1, faults=(), rate=16000):
    """With a whistle from each fault's start to its end."""
    sound = tone(200, seconds, rate, seed=seed)
    for start, end in faults:
        whistle = tone(3000, end - start, rate, noise=0) / 4
        sound[round(start * rate) :][: len(whistle)] += whistle
    return sound


def event_times(prediction):
    return [(event.start, event.end) for event in prediction.events]
