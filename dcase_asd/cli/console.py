"""Results go to standard output and progress to standard error. Text is never read as markup."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dcase_asd.support.errors import printable
from dcase_asd.support.progress import Progress, Task

_PIPED_WIDTH = 200
_SECONDS_BETWEEN_LOG_LINES = 15


class _PlainTextConsole(Console):
    """Names come from strangers' files, so their escape sequences must not reach the terminal."""

    def render_str(self, text: str, **options: object) -> Text:
        return super().render_str(printable(text), **options)  # type: ignore[arg-type]


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPED_WIDTH
    return _PlainTextConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(message: str, style: str | None = None, *, stderr: bool = False) -> None:
    """Print a line that is never wrapped, so that paths and commands in it can be copied."""
    console(stderr=stderr).print(message, style=style, soft_wrap=True)


def table(title: str, *columns: str | Column) -> Table:
    """A table in the toolkit's one style."""
    return Table(
        *columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, show_edge=False,
        pad_edge=False, collapse_padding=True, min_width=len(title),
    )  # fmt: skip


def number_column(header: str) -> Column:
    return Column(header, justify="right", no_wrap=True)


class _Bar(Task):
    def __init__(self, display: bars.Progress, title: str, total: float) -> None:
        self._display, self._title, self._total = display, title, total
        self._logged = time.monotonic()
        self.id = display.add_task(printable(title), total=total, detail="")

    def update(self, completed: float, detail: str = "") -> None:
        self._display.update(self.id, completed=completed, detail=detail)
        if self._display.disable and time.monotonic() - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            say(f"{self._title}: {completed / self._total:.0%} {detail}", stderr=True)

    def log(self, line: str) -> None:
        if self._display.disable:
            self._logged = time.monotonic()
            self._display.console.print(f"{self._title}: {line}", soft_wrap=True)


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display

    @contextmanager
    def task(self, title: str, total: float) -> Iterator[Task]:
        bar = _Bar(self._display, title, max(total, 1))
        try:
            yield bar
        finally:
            self._display.remove_task(bar.id)

    def note(self, message: str) -> None:
        self._display.console.print(message, soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars with the time left on a terminal; plain lines in a log."""
    output = console(stderr=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TextColumn("{task.fields[detail]}", markup=False),
        bars.TimeRemainingColumn(),
        console=output,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not output.is_terminal,
    )
    display.start()
    try:
        yield _Bars(display)
    except KeyboardInterrupt:
        output.print("Stopped. Finished work is kept, and the same command carries on.")
        raise
    finally:
        if not display.disable:
            display.stop()
