"""What all benchmarks share: generated data, and a workspace to run commands in."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Measurement, module


@dataclass(frozen=True)
class Bench:
    """This process stays small and imports no torch, because its children's peak memory starts at its own."""

    folder: Path
    device: str
    baseline: Path | None
    baseline_python: str

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    def data(
        self, year: int, machines: tuple[str, ...] = (), clips: int = 1000, test_clips: int = 200, parts: str = "dev"
    ) -> Path:
        folder = self.folder / "-".join([str(year), *machines, str(clips)])
        if not (folder / "complete").exists():
            module("benchmarks.generate", folder, year, parts, clips, test_clips, *machines)
            (folder / "complete").touch()
        return folder

    def recording(self, name: str, minutes: int, seed: int) -> Path:
        file = self.folder / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            module("benchmarks.long_recording", file, minutes, seed)
        return file

    def command(self, *arguments: object) -> Measurement:
        return module("dcase_asd", *arguments, "--workspace", self.workspace)

    def empty_workspace(self) -> None:
        shutil.rmtree(self.workspace, ignore_errors=True)

    def fresh_workspace(self, year: int, data: Path) -> None:
        self.empty_workspace()
        self.command("prepare", "--year", year, "--data", data)
