"""The `report` step: an evaluation as one HTML page that needs no network."""

from dataclasses import dataclass
from pathlib import Path

from dcase_asd.commands.leaderboards import EvaluationRequest, leaderboard_for
from dcase_asd.evaluation.report.page import render_page
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import AnyPath, write_atomically
from dcase_asd.support.options import takes


@dataclass(frozen=True, kw_only=True)
class ReportRequest(EvaluationRequest):
    output: AnyPath | None = None


@takes(ReportRequest)
def report(request: ReportRequest) -> Path:
    """Write the page for the systems that `evaluate` takes with the same arguments.

    :param output: an `.html` file; by default `report-<data set>-<part>.html` in the current folder.
    """
    if request.output is not None and Path(request.output).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page, so {request.output} must end with .html.")
    board = leaderboard_for(request)
    path = Path(request.output or f"report-{board.test_set.name}-{board.test_set.part}.html".replace(" ", "-"))
    page = render_page(board, request.store.cache().read_only(), request.progress)
    write_atomically(path, page.encode(errors="replace"))
    return path
