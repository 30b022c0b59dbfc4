"""The tables and system descriptions that the compulsory technical report needs, as LaTeX and Markdown."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.submission.meta import SystemFacts, description_keys
from dcase_asd.challenge.submission.team import read_team
from dcase_asd.commands.submitted_systems import (
    TEAM_FILE,
    USUAL_FOLDERS,
    Candidate,
    Selection,
    SystemChoice,
    described_by,
    find_file,
    select_systems,
)
from dcase_asd.evaluation.exports import as_latex, as_markdown, markdown_text
from dcase_asd.evaluation.latex import latex_text
from dcase_asd.evaluation.ranking import rank_systems
from dcase_asd.evaluation.records import Leaderboard, RunResult, TestSet
from dcase_asd.support.files import write_atomically

_HEADINGS = {
    "ensemble_method_subsystem_count": "Subsystems",
    "total_parameters": "Parameters",
    "MACS": "Multiply-accumulate operations",
}


class ReportMaterial(NamedTuple):
    path: Path  # of the folder
    files: list[Path]


def report_material_for(choice: SystemChoice) -> ReportMaterial:
    selection = select_systems(choice)
    edition, team = selection.edition, read_team(find_file(choice.team, TEAM_FILE, USUAL_FOLDERS))
    chosen = described_by(team, selection.systems, choice.progress)
    titled = {f"System {index}: {system.facts.name}": system for index, system in enumerate(chosen, 1)}
    texts = {
        "systems.tex": "\n".join(_latex_system(title, system.facts, edition) for title, system in titled.items()),
        "systems.md": "\n".join(_markdown_system(title, system.facts, edition) for title, system in titled.items()),
    }
    if unscored := [system.name for system in chosen if not system.development]:
        choice.progress.note(
            f"The tables leave out {', '.join(unscored)}: no up-to-date scores for the development set."
        )
    if len(unscored) < len(chosen):
        board = _leaderboard(selection, chosen)
        texts |= {"results.tex": as_latex(board, by_machine=True), "results.md": as_markdown(board, by_machine=True)}
    folder = Path(choice.output) / f"report-material-{edition.name}"
    for name in {"results.tex", "results.md"} - texts.keys():  # those of an earlier choice of systems
        (folder / name).unlink(missing_ok=True)
    for name, text in texts.items():
        write_atomically(folder / name, text)
    return ReportMaterial(folder, [folder / name for name in texts])


def _leaderboard(selection: Selection, systems: Sequence[Candidate]) -> Leaderboard:
    edition = selection.edition
    groups = tuple(edition.groups("dev"))
    test_set = TestSet(edition.name, edition, "dev", groups, "the test clips' names", selection.synthetic)
    # Full names would make the tables wider than a page.
    results = {f"System {index}": [RunResult(None, system.development)] for index, system in enumerate(systems, 1)}
    return rank_systems(test_set, results, [], intervals=True)


def _items(facts: SystemFacts, edition: Edition) -> Iterator[tuple[str, str]]:
    """What meta.yaml says of a system, under headings for people."""
    values = {key: facts.description.get(key) for key in description_keys(edition)} | dict(facts.complexity)
    for key, value in values.items():
        if value is not None:
            heading = _HEADINGS.get(key, key.replace("_", " ").capitalize())
            yield heading, value if isinstance(value, str) else f"{value:,}"
    for name, url in facts.external_datasets:
        yield "External resource", f"{name} ({url})" if url else name


def _latex_system(title: str, facts: SystemFacts, edition: Edition) -> str:
    items = [rf"  \item[{heading}] {latex_text(text)}" for heading, text in _items(facts, edition)]
    listed = [r"\begin{description}", *items, r"\end{description}"] if items else []  # an empty list is an error
    return "\n".join([rf"\subsection{{{latex_text(title)}}}", latex_text(facts.summary), *listed, ""])


def _markdown_system(title: str, facts: SystemFacts, edition: Edition) -> str:
    summary = [("Summary", facts.summary)] if facts.summary else []
    items = [*summary, *_items(facts, edition)]
    lines = (f"- **{heading}:** {markdown_text(text)}" for heading, text in items)
    return "\n".join([f"## {markdown_text(title)}", "", *lines, ""])
