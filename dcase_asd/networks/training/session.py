"""What the ways of training side by side share: progress, failures, and stopping between two steps."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import torch

from dcase_asd.networks.training.figures import Figures
from dcase_asd.networks.training.jobs import Job, Report, TrainingFailedError
from dcase_asd.networks.training.loop import Trainer
from dcase_asd.support.progress import Progress, Task

Steps = Generator[None, None, None]
LogEpochs = Callable[[Path], Sequence[Figures]]  # logs the new epochs in a job's folder, and returns them


@dataclass
class Session:
    device: torch.device
    progress: Progress
    overall: Task
    stop: threading.Event
    log_epochs: LogEpochs
    failures: list[str] = field(default_factory=list)
    finished: set[Path] = field(default_factory=set)
    _shares_done: dict[Path, float] = field(default_factory=dict)
    _bars: dict[Path, tuple[Task, ExitStack]] = field(default_factory=dict)

    def steps(self, job: Job, *, resident: bool = True) -> Steps:
        """Train in this process. Closing it early saves a checkpoint."""
        try:
            with closing(Trainer(job, self.device, resident=resident).run()) as reports:
                for report in reports:
                    if report:
                        self.report(job, report)
                    yield
        except TrainingFailedError as error:
            self.finish(job, str(error))
        else:
            self.finish(job, None)

    def report(self, job: Job, report: Report) -> None:
        self._log(job)
        self._bar(job).update(report.epochs, report.status)
        self._count(job, report.epochs / job.training.last_epoch)

    def finish(self, job: Job, failure: str | None) -> None:
        self.finished.add(job.folder)
        self.failures += filter(None, [failure])
        self._log(job)
        self._count(job, 1)
        if job.folder in self._bars:
            self._bars.pop(job.folder)[1].close()

    def close(self) -> None:
        for _, stack in self._bars.values():
            stack.close()

    def _log(self, job: Job) -> None:
        for figures in self.log_epochs(job.folder):
            self._bar(job).log(f"epoch {figures.epoch}/{job.training.last_epoch}, {figures}")

    def _bar(self, job: Job) -> Task:
        if job.folder not in self._bars:
            stack = ExitStack()
            self._bars[job.folder] = stack.enter_context(self.progress.task(job.title, job.training.last_epoch)), stack
        return self._bars[job.folder][0]

    def _count(self, job: Job, share: float) -> None:
        self._shares_done[job.folder] = share
        self.overall.update(sum(self._shares_done.values()))
