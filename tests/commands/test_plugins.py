import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dcase_asd import UserError, load_plugin, predict, run, score
from tests.helpers import command, modification_times, own_recordings, scores_of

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


def test_comments_docstrings_and_line_ends_are_no_edit(trained):
    commented = '"""Mine."""\n' + SCORER.replace("embeddings):", "embeddings):  # louder is worse\n\n").replace(
        '"', "'"
    )
    Path("mine.py").write_bytes(b"\xef\xbb\xbf" + commented.replace("\n", "\r\n").encode())
    before = modification_times("dcase-workspace/runs")
    assert run("mine.yaml", plugins="mine.py").run.name == "mine"
    assert len(predict("recordings/test", model=trained.folder / "models")) == 6
    assert modification_times("dcase-workspace/runs") == before


def project(folder, on_top, inside="pass", kind="loudness", factor=1):
    """A scorer that multiplies by `helpers.FACTOR`, which comes from a module further down."""
    Path(folder, "parts").mkdir(parents=True)
    Path(folder, "parts/numbers.py").write_text(f"FACTOR = {factor}")
    Path(folder, "helpers.py").write_text("from parts.numbers import FACTOR")
    Path(folder, "unused.py").write_text("A = 1")
    body = f"{inside}\n        return helpers.FACTOR * embeddings"
    Path(folder, "mine.py").write_text(on_top + SCORER.replace("return embeddings", body).replace("loudness", kind))
    Path(f"{kind}.yaml").write_text(f"features: {{kind: log-mel}}\nscorer: {{kind: {kind}}}")
    return Path(folder, "mine.py")


@pytest.mark.parametrize(
    ("on_top", "inside"),
    [
        ("import helpers", "pass"),
        ("from . import helpers", "pass"),
        ("", "import helpers"),
        ("import importlib; helpers = importlib.import_module('help' + 'ers')", "pass"),
    ],
)
def test_an_edit_of_a_module_that_it_imports_makes_a_new_system(on_top, inside):
    plugin = project("code", on_top, inside)
    first = run("loudness.yaml", "pump", own_recordings(), plugins=plugin).run
    Path("code/parts/numbers.py").write_text("FACTOR = 2")  # of the same size, and perhaps within the same second
    assert scores_of(run("loudness.yaml", plugins=plugin).run) == {
        key: 2 * one for key, one in scores_of(first).items()
    }
    with pytest.raises(UserError, match="has changed"):
        predict("recordings/test", model=first.folder / "models")
    Path("code/parts/numbers.py").write_text("FACTOR = 1  # as it was")
    if "importlib" not in on_top:
        Path("code/unused.py").write_text("A = 2")
    moved = Path(shutil.move("code", "moved"), "mine.py")
    assert command("predict", "recordings/test", "--model", first.folder / "models", "--plugin", moved).returncode == 0


def test_a_module_that_is_edited_after_loading_runs_as_it_was_loaded():
    load_plugin(project("code", "", "import helpers"))
    Path("code/parts/numbers.py").write_text("FACTOR = 0")
    assert all(scores_of(run("loudness.yaml", "pump", own_recordings()).run).values())


def test_two_plugins_each_get_their_own_module_of_one_name():
    plugins = [project("a", "import helpers", kind="once"), project("b", "import helpers", kind="twice", factor=2)]
    once, twice = (
        scores_of(run(name, "pump", own_recordings(), plugins=plugins).run) for name in ("once.yaml", "twice.yaml")
    )
    assert twice == {key: 2 * score for key, score in once.items()}
    with pytest.raises(UserError, match=r"inside a function, and would get .*numbers\.py"):
        run("late.yaml", plugins=[project("c", "", "import helpers", kind="late"), plugins[1]])


@pytest.fixture
def notebook(monkeypatch):
    """notebook(cell, ...) runs cells in IPython, after a restart if asked, and returns the system's name."""
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.syspath_prepend(Path.cwd())
    config = pytest.importorskip("traitlets.config").Config({"HistoryManager": {"hist_file": ":memory:"}})
    shell = shells.InteractiveShell(config=config)  # it writes its history at exit, when this folder is gone
    Path("mine.yaml").write_text("features: {kind: log-mel}\nscorer: {kind: loudness}")
    own_recordings()

    def run_cells(*cells, restart=False):
        if restart:
            shell.reset()
        for cell in cells:
            shell.run_cell(cell, store_history=True).raise_error()
        return run("mine.yaml", "pump", "recordings").run.name

    return run_cells


def test_running_a_cell_again_is_no_edit_but_a_change_in_any_cell_that_it_uses_is(notebook):
    scorer = SCORER.replace("return embeddings.mean(axis=(1, 2))", "seen.append(1)\n        return pooled(embeddings)")
    values = "import numpy as np; seen = []; options = {'gain': 1}; offsets = np.zeros(1)"
    pooled = "def pooled(x):\n    return options['gain'] * x.mean(axis=(1, 2)) + offsets"
    assert notebook(values, scorer, pooled) == notebook(scorer + "# again\nother = 1", pooled) == "mine"
    assert notebook("options['gain'] = 2") == "mine.v2"
    assert notebook("offsets += 1") == "mine.v3"
    assert notebook(pooled.replace("mean", "max")) == "mine.v4"
    with pytest.raises(UserError, match="has changed"):
        predict("recordings/test", model="dcase-workspace/runs/pump/mine/seed-0/models")
    assert notebook(values, pooled, scorer, restart=True) == "mine"
    assert len(predict("recordings/test", model="dcase-workspace/runs/pump/mine/seed-0/models")) == 6


def test_a_module_that_a_notebook_reloads_makes_a_new_system(notebook):
    Path("gains.py").write_text("GAIN = 1")
    assert notebook("import gains", SCORER.replace("return ", "return gains.GAIN * ")) == "mine"
    Path("gains.py").write_text("GAIN = 20")
    assert notebook() == "mine"  # it still runs the old code
    assert notebook("import importlib; importlib.reload(gains)") == "mine.v2"


def test_a_notebooks_network_is_the_same_in_another_process_until_a_layer_or_a_dtype_changes():
    pytest.importorskip("IPython")
    cells = [
        "import torch, dcase_asd as asd; from torch import nn\nlog = open('log.txt', 'w'); KIND = torch.float32",
        "class Net(asd.Network):\n"
        "    def __init__(self):\n        super().__init__()\n        self.layer = nn.Linear(4, 4, dtype=KIND)\n"
        "    def score(self, batch):\n        log.write('scored')\n        return self.layer(batch.windows) * OFFSETS",
        "class Spec(asd.NetworkSpec):\n    kind: str = 'net'\n    def build(self, shape):\n        return Net()",
        "OFFSETS = torch.ones(4)",
    ]
    changes = ["pass", "KIND = torch.float64", cells[1].replace("4, 4", "4, 5"), "OFFSETS[0] = 2"]
    script = (
        "from IPython import InteractiveShell; shell = InteractiveShell()\n"
        f"for cell in {cells}: shell.run_cell(cell, store_history=True).raise_error()\n"
        f"for cell in {changes}: shell.run_cell(cell + '\\nprint(Spec().full_version()); log.flush()').raise_error()"
    )
    environment = os.environ | {"IPYTHONDIR": "ipython"}
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=environment).split() for _ in range(2))
    assert (first, len(set(first))) == (second, 4)
