"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

from dcase_asd.cli.options import Device, DeviceOption


def demo(
    output: Annotated[Path, typer.Option(metavar="DIR", help="Where its audio and results go.")] = Path("dcase-demo"),
    device: DeviceOption = Device.auto,
) -> None:
    """Run all six steps on generated audio, in under a minute.

    \b
    Example:
      dcase-asd demo
    """
    import shlex

    from dcase_asd.cli.console import progress_bars, say
    from dcase_asd.cli.leaderboard import print_leaderboard
    from dcase_asd.commands.demo import demo

    with progress_bars() as progress:
        result = demo(output, device=device.value, progress=progress)
    print_leaderboard(result.leaderboard)
    say(f"Rehearsal archive: {result.archive}")
    say(f"Look further with: dcase-asd report --workspace {shlex.quote(str(result.folder))}")
