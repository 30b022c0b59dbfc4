import pytest

from dcase_asd import generate, prepare, report, threshold, train


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Holds generated data, a workspace with two systems of which one is barely trained, and its page."""
    folder = tmp_path_factory.mktemp("report")
    data = generate(folder / "data", 2023, machines=["fan"], parts=["dev"], training_clips=20, seconds=0.5)
    prepare(2023, data, workspace=folder / "workspace")
    for recipe, settings in {"dense-ae": {"epochs": 2}, "spectral-knn": {}}.items():
        train(recipe, device="cpu", workspace=folder / "workspace", **settings)
        threshold(recipe, device="cpu", workspace=folder / "workspace")
    report(workspace=folder / "workspace", output=folder / "page.html")
    return folder
