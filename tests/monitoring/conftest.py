import shutil

import pytest

from dcase_asd import run
from tests.helpers import tone, write_audio


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The file of a hum's model, with windows of one second."""
    folder = tmp_path_factory.mktemp("hum")
    write_audio(folder / "normal/yesterday.wav", tone(200, 100))
    trained = run("spectral-knn", "pump", folder / "normal", segment=1, workspace=folder / "workspace").run
    return shutil.copy(next((trained.folder / "models").iterdir()), folder / "pump.safetensors")
