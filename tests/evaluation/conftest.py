import pytest


@pytest.fixture(autouse=True)
def empty_current_folder(tmp_path, monkeypatch):
    """No test finds a workspace that it did not make."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DCASE_ASD_WORKSPACE", raising=False)
