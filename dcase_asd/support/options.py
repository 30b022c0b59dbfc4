"""Writing a list of options once, as a dataclass, for all the functions that take it."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Fields = ParamSpec("Fields")
Options = TypeVar("Options")
Result = TypeVar("Result")


def takes(options: Callable[Fields, Options]) -> Callable[[Callable[[Options], Result]], Callable[Fields, Result]]:
    """Callers pass the dataclass's fields as ordinary arguments, and the decorated function gets them as one value."""

    def decorate(function: Callable[[Options], Result]) -> Callable[Fields, Result]:
        @wraps(function)
        def call(*arguments: Fields.args, **keywords: Fields.kwargs) -> Result:
            return function(options(*arguments, **keywords))

        # Typer, help() and editors read these two.
        signature = inspect.signature(options).replace(return_annotation=function.__annotations__["return"])
        vars(call)["__signature__"] = signature
        call.__annotations__ = {name: field.annotation for name, field in signature.parameters.items()}
        return call

    return decorate
