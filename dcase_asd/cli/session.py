"""What the commands do around their step: load plug-ins, show progress, and pass their options on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from inspect import signature
from pathlib import Path
from typing import TypeVar

from dcase_asd.progress import Progress

Result = TypeVar("Result")


@contextmanager
def working(plugins: Sequence[Path] | None) -> Iterator[Progress]:
    from dcase_asd.cli.console import progress_bars
    from dcase_asd.plugins import load_plugin

    for plugin in plugins or ():
        load_plugin(plugin)
    with progress_bars() as progress:
        yield progress


def call_step(step: Callable[..., Result], options: object, **others: object) -> Result:
    """Pass the step those of the options that it has a parameter for. Options that were not given are left out."""
    arguments = {
        name: value.value if isinstance(value, Enum) else value
        for name, value in vars(options).items()
        if value is not None and name in signature(step).parameters
    }
    with working(getattr(options, "plugins", None)) as progress:
        return step(**arguments, **others, progress=progress)
