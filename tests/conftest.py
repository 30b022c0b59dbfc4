import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from dcase_asd.cli.app import main
from dcase_asd.data.synthetic import generate
from tests.encoders import checkpoints
from tests.helpers import ALL_TESTS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # tests run side by side, and idle threads would spin

SHARED = Path(__file__).parents[2] / "shared"


def unavailable(what):
    """In CI, nothing may be skipped unnoticed."""
    (pytest.fail if ALL_TESTS else pytest.skip)(f"needs {what}")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test starts in an empty folder, so the default workspace is its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DCASE_ASD_WORKSPACE", raising=False)


@pytest.fixture(scope="session")
def shared():
    """Real recordings and the official evaluators' results, which lie beside the checkout where there are any."""
    if not (SHARED / "make_dataset.py").exists():
        unavailable("the real recordings and reference files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def real_data(shared, tmp_path_factory):
    """real_data(year, with_eval=False) is a folder of real recordings in that edition's layout. Do not change it."""

    def folder(year, with_eval=False):
        path = tmp_path_factory.getbasetemp() / f"real-{year}-{with_eval}"
        if not path.exists():
            command = [sys.executable, shared / "make_dataset.py", str(year), path, *["--with-eval"] * with_eval]
            subprocess.run(command, check=True, capture_output=True)
        return path

    return folder


@pytest.fixture
def tiny_data(tmp_path):
    """tiny_data(year, ...) generates a few short clips of a fan and a slider, which the test may change."""

    def folder(year=2021, name="audio", **options):
        defaults = {
            "machines": ["fan", "slider"],
            "parts": ["dev"],
            "training_clips": 8,
            "test_clips": 4,
            "seconds": 0.5,
        }
        return generate(tmp_path / name, year, **(defaults | options))

    return folder


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """cli("train", "--year", 2021) runs the command line in this process."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["dcase-asd", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        return Result(stopped.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def small_encoders(tmp_path_factory):
    """A folder with random encoders of two layers: the file beats.pt, and the folders eat and ced."""
    folder = tmp_path_factory.mktemp("encoders")
    checkpoints.write_beats(folder / "beats.pt")
    checkpoints.write_eat(folder / "eat")
    checkpoints.write_ced(folder / "ced")
    return folder


@pytest.fixture(scope="session")
def small_ast(small_encoders):
    """The folder of a random AST with 32 mel bands, 128 frames and two layers. It lies among `small_encoders`."""
    import torch

    transformers = pytest.importorskip("transformers")
    folder = small_encoders / "ast"
    sizes = {"num_mel_bins": 32, "max_length": 128}
    config = transformers.ASTConfig(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32, **sizes
    )
    torch.manual_seed(0)
    transformers.ASTModel(config).save_pretrained(folder)
    transformers.ASTFeatureExtractor(**sizes).save_pretrained(folder)
    return folder
