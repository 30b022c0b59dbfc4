"""A leaderboard as pandas tables. The terminal, the exports and the HTML report all lay these out."""

from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

import pandas as pd

from dcase_asd.challenge.editions import DOMAINS
from dcase_asd.evaluation.records import Leaderboard, Metrics, SystemResult, TestSet

_RATES = ["false_alarm_rate", "false_alarm_rate_source", "false_alarm_rate_target", "recall_source", "recall_target"]
_SCORES = [key.name for key in fields(Metrics) if key.name not in _RATES]
_PART_NAMES = {"dev": "development", "eval": "evaluation"}
_HEADERS = {
    "auc": "AUC",
    "auc_source": "AUC source",
    "auc_target": "AUC target",
    "pauc": "pAUC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_alarm_rate": "False alarms",
    "false_alarm_rate_source": "False alarms source",
    "false_alarm_rate_target": "False alarms target",
    "recall_source": "Recall source",
    "recall_target": "Recall target",
}


class TextTable(NamedTuple):
    title: str
    cells: pd.DataFrame  # of text, as it is shown
    name_column: str  # holds names; the others hold figures
    published_rows: int = 0  # how many of the last rows are other people's figures


def leaderboard_frame(board: Leaderboard, by_machine: bool = False) -> pd.DataFrame:
    """One row for each system and each published result. Metrics are fractions.

    :param by_machine: add a row for each system and machine type.
    """
    rows = []
    for system in board.systems:
        kind = "partial" if system.partial else "measured"
        if board.test_set.synthetic:
            kind += " on synthetic audio"
        interval = system.interval._asdict() if system.interval else {}
        rows.append(vars(system) | interval | {"kind": kind, "seeds": len(system.runs)})
        for machine, metrics in system.machines.items() if by_machine else ():
            rows.append(vars(metrics) | {"name": system.name, "kind": kind, "machine": machine})
    rows += [vars(published) | {"kind": "published"} for published in board.published]
    columns = ["rank", "name", "kind", "machine", *_SCORES, "mean_rank", "low", "high", "seeds", "spread"]
    frame = pd.DataFrame(rows, columns=[*columns, *_RATES])
    return frame.astype(dict.fromkeys(frame.columns[4:], "float") | {"rank": "Int64", "seeds": "Int64"})


def percent(value: float | None, digits: int = 1) -> str:
    return "" if value is None or pd.isna(value) else f"{100 * value:.{digits}f}"


def title(test_set: TestSet) -> str:
    if not test_set.edition.is_challenge:
        return f"{test_set.name}, test clips"
    audio = " (synthetic audio)" if test_set.synthetic else ""
    return f"DCASE {test_set.name}, {_PART_NAMES[test_set.part]} set{audio}"


def score_header(test_set: TestSet) -> str:
    return "Unofficial score" if test_set.edition.ranking == "mean-rank" else "Score"


def ranking_table(board: Leaderboard) -> TextTable:
    """Columns that would be empty in every row are left out."""
    frame = leaderboard_frame(board)
    names = [*map(row_name, board.systems), *(f"{published.name} (published)" for published in board.published)]
    cells = pd.DataFrame(
        {
            "#": frame["rank"].astype("string"),
            "System": names,
            "Mean rank": frame["mean_rank"].dropna().map("{:.2f}".format),
            score_header(board.test_set): list(map(_score, frame["official_score"], frame["spread"])),
            "95 % interval": pd.Series(["\N{EN DASH}".join(map(percent, one.interval or ())) for one in board.systems]),
            **_in_percent(frame[[*_area_keys(board.test_set), "f1"]]),
            "Lead": pd.Series(map(_lead, board.systems)),
        }
    )
    return TextTable(f"{title(board.test_set)}, in per cent", _without_empty(cells), "System", len(board.published))


def decision_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One table of false alarms and recall in each domain, if any system has decisions."""
    frame = leaderboard_frame(board).head(len(board.systems)).dropna(subset="false_alarm_rate")
    keys = ["false_alarm_rate", "recall"]
    if board.test_set.edition.domains != "none":
        keys = [f"{key}_{domain}" for key in keys for domain in DOMAINS]
    if len(frame):
        cells = pd.DataFrame({"System": frame["name"], **_in_percent(frame[keys])})
        yield TextTable("Decisions, in per cent of the normal and of the faulty clips", _without_empty(cells), "System")


def machine_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One for each system, with a row for each machine type."""
    frame = leaderboard_frame(board, by_machine=True).dropna(subset="machine")
    for system in board.systems:
        rows = frame[frame["name"] == system.name]
        cells = pd.DataFrame(
            {
                "Machine type": rows["machine"],
                score_header(board.test_set): [percent(score, 2) for score in rows["official_score"]],
                **_in_percent(rows[[*_area_keys(board.test_set), "precision", "recall", "f1"]]),
            }
        )
        yield TextTable(f"{row_name(system)} by machine type", _without_empty(cells), "Machine type")


def row_name(system: SystemResult) -> str:
    return f"{system.name} (partial)" if system.partial else system.name


def footnotes(board: Leaderboard) -> Iterator[str]:
    """What the columns mean, where the labels and the published figures come from, and the leaderboard's notes."""
    edition = board.test_set.edition
    if edition.ranking == "mean-rank":
        yield "Ranked by mean rank over machine types. The score is the mean of AUC and pAUC."
    else:
        kind = "the official" if edition.is_official else "the"
        yield f"Score: {kind} harmonic mean of all AUCs and pAUCs. Chance is 50."
    if counts := sorted({len(system.runs) for system in board.systems} - {1}):
        yield f"±: mean and standard deviation over {' or '.join(map(str, counts))} seeds."
    if any(system.lead for system in board.systems):
        yield "Lead: over the next row, 'clear' if its paired 95 % interval is above zero."
    yield f"Labels: {board.test_set.labels_from}."
    for source in dict.fromkeys(published.source for published in board.published):
        names = ", ".join(published.name for published in board.published if published.source == source)
        yield f"Published, not measured here: {names} ({source})."
    yield from board.notes


def _area_keys(test_set: TestSet) -> list[str]:
    return ["auc", "pauc"] if test_set.edition.domains == "none" else ["auc_source", "auc_target", "pauc"]


def _in_percent(metrics: pd.DataFrame) -> "dict[str, pd.Series[str]]":
    return {_HEADERS[key]: metrics[key].map(percent) for key in metrics.columns}


def _without_empty(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.astype(object).fillna("")
    return cells.loc[:, (cells != "").any()]


def _score(score: float, spread: float) -> str:
    return percent(score, 2) if pd.isna(spread) else f"{percent(score, 2)} ±{percent(spread)}"


def _lead(system: SystemResult) -> str:
    lead = system.lead
    return f"{percent(lead.difference)} {'clear' if lead.significant else 'noise'}" if lead else ""
