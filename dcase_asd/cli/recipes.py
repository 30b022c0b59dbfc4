"""The `recipes` command."""

from typing import Annotated

import typer

from dcase_asd.cli.options import PluginsOption, WorkspaceOption, YearOption, recipe_names


def recipes(
    name: Annotated[
        str | None, typer.Argument(help="Print this recipe or system, to read or to copy.", autocompletion=recipe_names)
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="With every setting, those left at their defaults too.")] = False,
    year: YearOption = None,
    plugins: PluginsOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """List the built-in recipes, or print a recipe or a trained system.

    \b
    Example:
      dcase-asd recipes lenet-mixup > my-lenet.yaml
    """
    from dcase_asd.cli.console import console, table
    from dcase_asd.commands.recipes import recipes
    from dcase_asd.support.errors import printable

    if name is None:
        listed = table("Built-in recipes", "Name", "What it is")
        listed.columns[0].no_wrap = True
        for row in recipes().items():
            listed.add_row(*row)
        console().print(listed)
        return
    typer.echo(printable(recipes(name, full=full, year=year, plugins=plugins or (), workspace=workspace)), nl=False)
