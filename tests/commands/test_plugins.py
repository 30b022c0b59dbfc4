import linecache
import shutil
import sys
import types
from pathlib import Path

import pytest

from dcase_asd import UserError, load_plugin, predict, run, score
from tests.helpers import command, own_recordings, scores_of

SCORER = """
import dcase_asd

class Loudness(dcase_asd.Scorer):
    kind: str = "loudness"

    def score(self, state, embeddings):
        return embeddings.mean(axis=(1, 2))
"""


@pytest.fixture
def trained():
    Path("mine.py").write_text(SCORER)
    Path("mine.yaml").write_text("features: {kind: log-mel}\nscorer: {kind: loudness}")
    load_plugin("mine.py")
    return run("mine.yaml", "pump", own_recordings()).run


def test_an_edited_plugin_does_not_reuse_old_results(trained):
    Path("mine.py").write_text(SCORER.replace("mean", "max"))
    load_plugin("mine.py")
    with pytest.raises(UserError, match="has changed since it was trained"):
        score("mine")
    again = run("mine.yaml").run
    assert (again.system.name, scores_of(again) != scores_of(trained)) == ("mine.v2", True)


def test_a_copied_model_refuses_an_edited_plugin_and_takes_a_moved_one(trained):
    model = shutil.copy(next(trained.folder.glob("models/*")), "copy.safetensors")
    expected = predict("recordings/test", model=model)
    load_plugin(shutil.copy("mine.py", "moved.py"))
    assert predict("recordings/test", model=model) == expected
    Path("mine.py").write_text(SCORER.replace("mean", "max"))
    load_plugin("mine.py")
    with pytest.raises(UserError, match=r"copy\.safetensors: the scorer 'loudness' has changed"):
        predict("recordings/test", model=model)


def test_a_model_from_a_notebook_outlives_a_restart_but_not_an_edit(monkeypatch):
    def run_cell(text):
        monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
        monkeypatch.setitem(sys.modules, "notebook", types.ModuleType("notebook"))
        exec(compile(text, "<cell>", "exec"), vars(sys.modules["notebook"]))

    Path("mine.yaml").write_text("features: {kind: log-mel}\nscorer: {kind: loudness}")
    run_cell(SCORER)
    models = run("mine.yaml", "pump", own_recordings()).run.folder / "models"
    run_cell(SCORER)
    assert len(predict("recordings/test", model=models)) == 6
    run_cell(SCORER.replace("mean", "max"))
    with pytest.raises(UserError, match="has changed"):
        predict("recordings/test", model=models)


def test_a_plugin_is_needed_to_score_but_not_to_evaluate(trained):
    assert "pass --plugin FILE" in command("predict", "recordings/test").stderr
    assert command("evaluate").returncode == 0


def test_new_content_of_a_file_that_a_plugin_declares_reuses_nothing():
    Path("weights.txt").write_text("1")
    reading = "float(open('weights.txt').read()) * embeddings.mean"
    Path("mine.py").write_text(
        SCORER.replace("embeddings.mean", reading) + "\n    def files(self): return ['weights.txt']"
    )
    Path("mine.yaml").write_text("features: {kind: log-mel}\nscorer: {kind: loudness}")
    load_plugin("mine.py")
    first = run("mine.yaml", "pump", own_recordings()).run
    Path("weights.txt").write_text("2")
    assert scores_of(run("mine.yaml").run) == {key: 2 * value for key, value in scores_of(first).items()}
    with pytest.raises(UserError, match="has changed"):
        predict("recordings/test", model=first.folder / "models")


def test_a_printed_system_repeats_its_run_and_names_its_plugins(trained):
    changed = run("mine.yaml", settings=["features.bands=20"]).run
    Path("again.yaml").write_text(command("recipes", "mine+bands=20").stdout)
    assert scores_of(run("again.yaml", "pump", "recordings", workspace="fresh").run) == scores_of(changed)
    assert "plug-ins that it needs: ['mine.py']" in command("run", "--recipe", "again.yaml").stderr
