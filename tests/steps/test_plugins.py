from pathlib import Path

import pytest

from dcase_asd import UserError, load_plugin, run, score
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


def test_a_plugin_is_needed_to_score_but_not_to_evaluate(trained):
    assert "pass --plugin FILE" in command("predict", "recordings/test").stderr
    assert command("evaluate").returncode == 0
