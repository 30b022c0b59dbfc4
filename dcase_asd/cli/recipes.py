"""The `recipes` command."""

from typing import Annotated

import typer

from dcase_asd.cli.options import PluginsOption, recipe_names


def recipes(
    name: Annotated[
        str | None, typer.Argument(help="Print this recipe, to read or to copy.", autocompletion=recipe_names)
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="With every setting, those left at their defaults too.")] = False,
    plugins: PluginsOption = None,
) -> None:
    """List the built-in recipes, or print one.

    \b
    Example:
      dcase-asd recipes lenet-mixup > my-lenet.yaml
    """
    import yaml

    from dcase_asd.cli.console import console, printable, table
    from dcase_asd.cli.session import working
    from dcase_asd.recipe.loading import builtin_recipes, load_recipe

    if name is None:
        listed = table("Built-in recipes", "Name", "What it is")
        listed.columns[0].no_wrap = True
        for builtin in builtin_recipes():
            listed.add_row(builtin, load_recipe(builtin).summary)
        console().print(listed)
        return
    with working(plugins):
        recipe = load_recipe(name)
    if name in builtin_recipes() and not full:
        typer.echo(builtin_recipes()[name].read_text("utf-8"), nl=False)
    else:
        typer.echo(
            printable(yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True)), nl=False
        )
