"""The `dcase-asd` command."""

import errno
import gc
import signal
import sys
from typing import Annotated, NoReturn

import typer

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

_STEPS = (prepare, train, score, threshold, evaluate, package)
for _command in (*_STEPS, run, demo, recipes, validate, predict, explain, report, sweep, embed, fuse, cache):
    app.command()(_command)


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
    # A scheduler's SIGTERM takes the same orderly way out as Ctrl-C, which saves a checkpoint.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(50_000)  # at the default of 700, collecting takes a tenth of a command that reads many records
    try:
        app()
    except UserError as error:
        _fail(str(error))
    except MemoryError:
        _fail("Out of memory. Take fewer machine types with --machine, or cut long recordings into shorter clips.")
    except OSError as error:
        step = " Free some space and run the same command again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        _fail(f"{error.filename}: {error.strerror}.{step}" if error.filename else f"{error}.{step}")
