"""The options of the commands that train and score."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from dcase_asd.support.plugins import WithPlugins
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True)
class Request(WithPlugins):
    recipe: str | Path | None = None  # a built-in name, a YAML file, or the name of a system in the workspace
    year: int | str | None = None
    _: KW_ONLY
    machines: Sequence[str] = ()
    seed: int | None = None  # by default 0, or that of the only trained run
    epochs: int | None = None
    settings: Sequence[str] = ()  # such as "training.batch_size=64"
    device: str = "auto"
    workspace: WorkspaceLike = None
    progress: Progress = SILENT

    @cached_property
    def store(self) -> Workspace:
        return Workspace(self.workspace)

    @property
    def all_settings(self) -> list[str]:
        return with_epochs(self.settings, self.epochs)


def with_epochs(settings: Sequence[str], epochs: int | None) -> list[str]:
    return list(settings) if epochs is None else [*settings, f"training.epochs={epochs}"]
