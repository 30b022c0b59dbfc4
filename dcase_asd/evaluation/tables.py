"""A leaderboard as tables of plain text, which the terminal, the exports and the HTML report all lay out."""

from collections.abc import Iterator
from typing import NamedTuple

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.published import Published
from dcase_asd.evaluation.records import Leaderboard, Metrics, Subject, SystemResult

_PART_NAMES = {"dev": "development", "eval": "evaluation"}
_HEADERS = {
    "auc": "AUC",
    "auc_source": "AUC source",
    "auc_target": "AUC target",
    "pauc": "pAUC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    name_column: int  # holds names; the others hold figures
    published_rows: int = 0  # how many of the last rows are other people's figures


def percent(value: float | None, digits: int = 1) -> str:
    return "" if value is None else f"{100 * value:.{digits}f}"


def title(subject: Subject) -> str:
    if subject.edition.name not in EDITIONS:
        return f"{subject.name}, test clips"
    return f"DCASE {subject.name}, {_PART_NAMES[subject.part]} set{' (synthetic audio)' * subject.synthetic}"


def score_header(subject: Subject) -> str:
    return "Unofficial score" if subject.edition.ranking == "mean-rank" else "Score"


def ranking_table(board: Leaderboard) -> TextTable:
    """Columns that would be empty in every row are left out."""
    keys = [*_area_keys(board.subject), "f1"]
    header = ["#", "System", "Mean rank", score_header(board.subject), "95 % interval"]
    header += [*(_HEADERS[key] for key in keys), "Lead"]
    rows = [_system_row(system, keys) for system in board.systems] + [_published_row(p, keys) for p in board.published]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return TextTable(
        f"{title(board.subject)}, in per cent",
        [header[column] for column in used],
        [[row[column] for column in used] for row in rows],
        name_column=1,
        published_rows=len(board.published),
    )


def machine_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One for each system, with a row for each machine type."""
    for system in board.systems:
        keys = [key for key in (*_area_keys(board.subject), "precision", "recall", "f1") if _has(system, key)]
        rows = [
            [machine, percent(metrics.official_score, 2), *(percent(getattr(metrics, key)) for key in keys)]
            for machine, metrics in system.machines.items()
        ]
        header = ["Machine type", score_header(board.subject), *(_HEADERS[key] for key in keys)]
        yield TextTable(f"{row_name(system)} by machine type", header, rows, name_column=0)


def row_name(system: SystemResult) -> str:
    return system.name + " (partial)" * system.partial


def footnotes(board: Leaderboard) -> Iterator[str]:
    """What the columns mean, where the labels and the published figures come from, and the leaderboard's notes."""
    edition = board.subject.edition
    if edition.ranking == "mean-rank":
        yield "Ranked by mean rank over machine types. The score is the mean of AUC and pAUC."
    else:
        kind = "the official" if edition.name in EDITIONS else "the"
        yield f"Score: {kind} harmonic mean of all AUCs and pAUCs. Chance is 50."
    if counts := sorted({len(system.runs) for system in board.systems} - {1}):
        yield f"±: mean and standard deviation over {' or '.join(map(str, counts))} seeds."
    if any(system.lead for system in board.systems):
        yield "Lead: over the next row, 'clear' if its paired 95 % interval is above zero."
    yield f"Labels: {board.subject.labels_from}."
    for source in dict.fromkeys(published.source for published in board.published):
        names = ", ".join(published.name for published in board.published if published.source == source)
        yield f"Published, not measured here: {names} ({source})."
    yield from board.notes


def _area_keys(subject: Subject) -> list[str]:
    return ["auc", "pauc"] if subject.edition.domains == "none" else ["auc_source", "auc_target", "pauc"]


def _has(system: SystemResult, key: str) -> bool:
    return any(getattr(metrics, key) is not None for metrics in system.machines.values())


def _figures(metrics: Metrics | Published, keys: list[str]) -> list[str]:
    return [percent(getattr(metrics, key, None)) for key in keys]


def _system_row(system: SystemResult, keys: list[str]) -> list[str]:
    spread = "" if system.spread is None else f" ±{percent(system.spread)}"
    lead = system.lead
    return [
        str(system.rank or ""),
        row_name(system),
        f"{system.mean_rank:.2f}" if system.mean_rank else "",
        percent(system.official_score, 2) + spread,
        "\N{EN DASH}".join(map(percent, system.interval or ())),
        *_figures(system, keys),
        f"{percent(lead.difference)} {'clear' if lead.significant else 'noise'}" if lead else "",
    ]


def _published_row(published: Published, keys: list[str]) -> list[str]:
    name = f"{published.name} (published)"
    return ["", name, "", percent(published.official_score, 2), "", *_figures(published, keys), ""]
