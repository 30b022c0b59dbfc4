"""The options of the commands' functions: writing each list of them once, and checking what a caller gives."""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, cast, get_args, get_origin

from dcase_asd.support.errors import UserError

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
        return checks_arguments(call)

    return decorate


def checks_arguments(function: Callable[Fields, Result]) -> Callable[Fields, Result]:
    """One value may stand for a list of it. A value of quite another type is refused by its parameter's name."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: Fields.args, **keywords: Fields.kwargs) -> Result:
        given = signature.bind(*arguments, **keywords)
        for name, value in given.arguments.items():
            expected = signature.parameters[name].annotation
            if _fits([value], expected) and not _fits(value, expected):
                given.arguments[name] = [value]
            elif not _fits(value, expected):
                wanted = re.sub(r"(\w+\.)+", "", inspect.formatannotation(expected))
                raise UserError(f"{function.__name__}: {name} must be {wanted}, and not {reprlib.repr(value)}.")
        return function(*given.args, **given.kwargs)

    return call


def _fits(value: object, expected: Any) -> bool:
    kind, inner = get_origin(expected) or expected, get_args(expected)
    if kind in (Union, UnionType):
        return any(_fits(value, one) for one in inner)
    if kind is Literal:
        return value in inner
    if kind is Sequence:
        is_list = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
        return is_list and all(_fits(one, inner[0]) for one in cast(Collection[object], value))
    kind = {int: Integral, float: Real, Path: os.PathLike, bool: object, Annotated: object}.get(kind, kind)
    return isinstance(value, kind)
