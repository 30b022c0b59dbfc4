"""The `report` step: an evaluation as one HTML page that needs no network."""

from collections.abc import Sequence
from pathlib import Path

from dcase_asd.challenge.editions import Part
from dcase_asd.errors import UserError
from dcase_asd.files import write_atomically
from dcase_asd.html_report.page import render_page
from dcase_asd.progress import SILENT, Progress
from dcase_asd.steps.evaluate import AnyPath, evaluate
from dcase_asd.workspace.store import WorkspaceLike


def report(
    paths: AnyPath | Sequence[AnyPath] = (),
    *,
    year: int | str | None = None,
    recipes: Sequence[str] = (),
    machines: Sequence[str] = (),
    part: Part | None = None,
    ground_truth: AnyPath | None = None,
    output: AnyPath | None = None,
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Path:
    """Write the page for the systems that `evaluate` takes with the same arguments.

    :param output: an `.html` file; by default `report-<data set>-<part>.html` in the current folder.
    """
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page, so {output} must end with .html.")
    board = evaluate(
        paths,
        year=year,
        recipes=recipes,
        machines=machines,
        part=part,
        ground_truth=ground_truth,
        workspace=workspace,
        progress=progress,
    )
    path = Path(output or f"report-{board.subject.name}-{board.subject.part}.html".replace(" ", "-"))
    write_atomically(path, render_page(board, progress).encode(errors="replace"))
    return path
