"""The `cache` command."""

from typing import Annotated

import typer

from dcase_asd.cli.options import WorkspaceOption


def cache(
    free: Annotated[
        list[str] | None,
        typer.Option(
            "--free", metavar="WHAT", help="unused, features, embeddings, networks, all, or an ID. May be repeated."
        ),
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Show what the cache holds, or free it. Models and results stay.

    \b
    Example:
      dcase-asd cache --free features
    """
    from rich.filesize import decimal

    from dcase_asd.cli.console import console, number_column, progress_bars, say, table
    from dcase_asd.commands.cache import ID_LENGTH, cache

    with progress_bars() as progress:
        contents = cache(free=free or (), workspace=workspace, progress=progress)
    if free:
        say(f"Freed {decimal(contents.freed_bytes)}.")
    if not contents.entries:
        say("The cache is empty.")
        return
    title = f"The cache holds {decimal(sum(entry.bytes for entry in contents.entries))}"
    listed = table(title, "ID", "Kind", "Of", number_column("Clips"), number_column("Size"))
    for entry in contents.entries:
        clips = f"{entry.clips:,}" if entry.clips else ""
        listed.add_row(entry.key[:ID_LENGTH], entry.kind, entry.description, clips, decimal(entry.bytes))
    console().print(listed)
