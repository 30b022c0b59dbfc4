"""What the commands that may build a recipe do first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dcase_asd.progress import Progress


@contextmanager
def working(plugins: Sequence[Path] | None) -> Iterator[Progress]:
    from dcase_asd.cli.console import progress_bars
    from dcase_asd.plugins import load_plugin

    for plugin in plugins or ():
        load_plugin(plugin)
    with progress_bars() as progress:
        yield progress
