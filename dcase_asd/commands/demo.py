"""`demo`: all six steps on generated audio."""

from pathlib import Path
from typing import NamedTuple

from dcase_asd.commands.leaderboards import EvaluationRequest, leaderboard_for
from dcase_asd.commands.package import package
from dcase_asd.commands.prepare import prepare
from dcase_asd.commands.run import score, threshold, train
from dcase_asd.data.layout import SYNTHETIC_MARKER, WORKSPACE_MARKER
from dcase_asd.data.synthetic import generate
from dcase_asd.evaluation.records import Leaderboard
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import write_atomically
from dcase_asd.support.options import checks_arguments
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.store import Workspace

_YEAR = 2021
_MACHINES = ("fan", "slider", "valve")
_SMALL_LENET = """\
summary: A small lenet-mixup with many small steps, so that it learns within seconds
extends: lenet-mixup
features: {bands: 32}
network: {frames: 32}
training: {epochs: 6, batch_size: 16, learning_rate: 0.002}
"""


class Demo(NamedTuple):
    folder: Path
    leaderboard: Leaderboard
    archive: Path


@checks_arguments
def demo(output: str | Path = "dcase-demo", *, device: str = "auto", progress: Progress = SILENT) -> Demo:
    """Everything goes into the folder `output`, which is a workspace of its own."""
    folder = Path(output)
    audio = folder / "audio"
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()) and not _is_demo(folder):
        raise UserError(f"{folder} already holds other files. Choose a new folder with --output DIR.")
    store = Workspace(folder)
    store.create()
    progress.note("Generating synthetic fans, sliders and valves. No real machine made this audio.")
    generate(audio, _YEAR, machines=_MACHINES, training_clips=16, test_clips=12, seconds=1.0, progress=progress)
    write_atomically(lenet := folder / "lenet-mixup-small.yaml", _SMALL_LENET)
    progress.note("1/6 prepare")
    prepare(_YEAR, audio, workspace=store, progress=progress)
    for number, step in enumerate((train, score, threshold), 2):
        progress.note(f"{number}/6 {step.__name__}: {lenet.stem}, spectral-knn")
        for recipe in (lenet, "spectral-knn"):
            step(recipe, _YEAR, device=device, workspace=store, progress=progress)
    progress.note("5/6 evaluate")
    leaderboard = leaderboard_for(EvaluationRequest(year=_YEAR, workspace=store, progress=progress))
    progress.note("6/6 package")
    packaged = package(
        [str(lenet), "spectral-knn"], year=_YEAR, rehearsal=True, output=folder / "submissions", overwrite=True,
        look_in=(), workspace=store, progress=progress,
    )  # fmt: skip
    return Demo(folder, leaderboard, packaged.path)


def _is_demo(folder: Path) -> bool:
    """An earlier demo, or one that was stopped just after it made the workspace."""
    only_marker = [path.name for path in folder.iterdir() if path.name != "audio"] == [WORKSPACE_MARKER]
    return only_marker or (folder / "audio" / SYNTHETIC_MARKER).exists()
