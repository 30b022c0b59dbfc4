"""The `evaluate` step: a leaderboard for one edition, or the main table for several."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from dcase_asd.commands.leaderboards import EvaluationRequest, leaderboard_for
from dcase_asd.commands.several_editions import main_table_for
from dcase_asd.evaluation.records import MainTable, Results
from dcase_asd.evaluation.result_csv import write_result_csvs
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import AnyPath, as_paths
from dcase_asd.support.options import takes
from dcase_asd.support.progress import Progress


@dataclass(frozen=True, kw_only=True)
class ExportRequest(EvaluationRequest):
    years: Sequence[int | str] = ()
    ground_truth: AnyPath | Sequence[AnyPath] | None = None  # type: ignore[assignment]
    exports: AnyPath | Sequence[AnyPath] = ()
    by_machine: bool = False
    result_csv: AnyPath | None = None


@takes(ExportRequest)
def evaluate(request: ExportRequest) -> Results:
    """Rank the workspace's systems, or those in `paths`, by the edition's official metric.

    :param paths: folders or zips of score files. They need no workspace, and their names tell the edition.
    :param years: in place of `year`, for a table of systems by editions.
    :param recipes: only these systems of the workspace. With `paths`, they join the systems found there.
    :param part: for one `year`, by default the evaluation set if there is `ground_truth`, and else the development
        set. For `years`, by default both.
    :param ground_truth: the labels of the evaluation set, in any of the organisers' formats.
    :param intervals: also run the bootstrap, for each system's interval and its lead over the next.
    :param against: a system over which each other's lead is tested.
    :param exports: .csv, .md, .tex or .json files to write, which `by_machine` extends by each machine type.
    :param result_csv: a folder for the official evaluator's result file of each system.
    """
    check_exports(request.exports)
    truths = as_paths(request.ground_truth or ())
    if request.years and request.year is not None:
        raise UserError("Give either year or years.")
    if len(truths) > 1 and not request.years:
        raise UserError("--ground-truth is given more than once, for one edition. Keep one.")
    shared = {field.name: getattr(request, field.name) for field in fields(EvaluationRequest)}
    single = replace(EvaluationRequest(**shared), ground_truth=truths[0] if truths and not request.years else None)
    results: Results
    if request.years:
        results = main_table_for(single, request.years, truths, with_decisions=bool(request.result_csv))
    else:
        results = leaderboard_for(single)
    write_exports(results, request.exports, request.progress, by_machine=request.by_machine)
    if request.result_csv:
        boards = (
            {str(key): one for key, one in results.leaderboards.items()}
            if isinstance(results, MainTable)
            else {"": results}
        )
        for name, board in boards.items():
            for path in write_result_csvs(board, Path(request.result_csv, name.replace(" ", "-"))):
                request.progress.note(f"Wrote {path}")
    return results


def check_exports(exports: AnyPath | Sequence[AnyPath]) -> None:
    for path in as_paths(exports):
        from dcase_asd.evaluation.exports import require_format  # JSON alone should not wait for pandas

        require_format(path)


def write_exports(
    results: Results, exports: AnyPath | Sequence[AnyPath], progress: Progress, *, by_machine: bool = False
) -> None:
    for path in as_paths(exports):
        from dcase_asd.evaluation.exports import export

        export(results, path, by_machine)
        progress.note(f"Wrote {path}")
