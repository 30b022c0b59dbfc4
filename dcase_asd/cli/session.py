"""What the commands do around their step: show progress, and pass their options on."""

from collections.abc import Callable
from enum import Enum
from inspect import signature
from typing import TypeVar

Result = TypeVar("Result")


def call_step(step: Callable[..., Result], options: object) -> Result:
    """Pass the step those of the options that it has a parameter for. Options that were not given are left out."""
    from dcase_asd.cli.console import progress_bars

    arguments = {
        name: value.value if isinstance(value, Enum) else value
        for name, value in vars(options).items()
        if value is not None and name in signature(step).parameters
    }
    with progress_bars() as progress:
        return step(**arguments, progress=progress)
