"""The `dcase-asd` command."""

import errno
import gc
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from dcase_asd.cli.cache import cache
from dcase_asd.cli.demo import demo
from dcase_asd.cli.evaluate import evaluate
from dcase_asd.cli.fuse import fuse
from dcase_asd.cli.package import package
from dcase_asd.cli.pipeline import embed, run, score, threshold, train
from dcase_asd.cli.predict import explain, predict
from dcase_asd.cli.prepare import prepare
from dcase_asd.cli.recipes import recipes
from dcase_asd.cli.report import report
from dcase_asd.cli.reproduce import reproduce
from dcase_asd.cli.sweep import sweep
from dcase_asd.cli.validate import validate
from dcase_asd.support.errors import UserError

app = typer.Typer(
    name="dcase-asd",
    help="Hear that a machine is faulty after training on its normal sound only (DCASE Challenge Task 2).",
    epilog="Start with: dcase-asd demo",
    no_args_is_help=True,
    rich_markup_mode=None,  # Rich's help would take longer to load than everything else together
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that takes one value is refused twice. Otherwise the last value would silently win."""
        given = [] if ctx.resilient_parsing else self.make_parser(ctx).parse_args(args=list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{' / '.join(option.opts)} is given more than once, and takes one value here.")
        return super().parse_args(ctx, args)


_STEPS = (prepare, train, score, threshold, evaluate, package)
for _command in (*_STEPS, run, demo, recipes, validate, predict, explain, report, sweep, reproduce, embed, fuse, cache):
    app.command(cls=_Command)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"dcase-asd {version('dcase-asd')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _fail(message: str) -> NoReturn:
    from dcase_asd.cli.console import say

    say(f"Error: {message}", stderr=True)
    sys.exit(1)


def main() -> None:
    gc.set_threshold(50_000)  # at the default of 700, collecting takes a tenth of a command that reads many records
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"  # without a line of our source
    try:
        app()
    except UserError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Take fewer machine types with --machine, or cut long recordings into shorter clips.")
    except OSError as error:
        step = " Free some space and run the same command again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        _fail(f"{error.filename}: {error.strerror}.{step}" if error.filename else f"{error}.{step}")
