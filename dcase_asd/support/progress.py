"""How the steps tell of their progress without knowing who listens."""

from collections.abc import Iterator
from contextlib import contextmanager


class Task:
    """One piece of work under way. Any thread may update it."""

    def update(self, completed: float, detail: str = "") -> None:
        """Report how much of the total is done."""

    def log(self, line: str) -> None:
        """What a bar shows as its detail, for where there are no bars."""


class Progress:
    """Listens and says nothing; the command line's subclass draws bars."""

    @contextmanager
    def task(self, title: str, total: float) -> Iterator[Task]:
        yield Task()

    def note(self, message: str) -> None:
        """Something that the user should know, though the work goes on."""


SILENT = Progress()
