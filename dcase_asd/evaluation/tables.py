"""A leaderboard as pandas tables. The terminal, the exports and the HTML report all lay these out."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import pandas as pd

from dcase_asd.challenge.editions import DOMAINS, OwnRules
from dcase_asd.evaluation.leads import leads_over
from dcase_asd.evaluation.official import by_seed, mean_over_seeds
from dcase_asd.evaluation.records import Lead, Leaderboard, Metrics, SystemResult, TestSet
from dcase_asd.evaluation.text_tables import CORRECTION, TextTable, in_pages, lead_cells, lead_text, percent, score_text

MOST_MACHINE_COLUMNS = 7  # more do not fit across a page

_RATES = ["false_alarm_rate", "false_alarm_rate_source", "false_alarm_rate_target", "recall_source", "recall_target"]
_SCORES = [key.name for key in fields(Metrics) if key.name not in _RATES]
_AGAINST = ["lead", "lead_low", "lead_high", "p_value", "corrected_p_value"]
_PART_NAMES = {"dev": "development", "eval": "evaluation"}
_HEADERS = {
    "official_score": "Score",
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


def board_frame(board: Leaderboard, by_machine: bool = False) -> pd.DataFrame:
    rows = []
    for system in board.systems:
        kind = "partial" if system.partial else "measured"
        if board.test_set.synthetic:
            kind += " on synthetic audio"
        interval = system.interval._asdict() if system.interval else {}
        lead = system.against
        figures = (lead.difference, *lead.interval, lead.p_value, lead.corrected_p_value) if lead else [None] * 5
        rows.append(vars(system) | interval | dict(zip(_AGAINST, figures, strict=True)))
        rows[-1] |= {"kind": kind, "seeds": len(system.runs)}
        for machine, metrics in system.machines.items() if by_machine else ():
            own = {"machine": machine, "seeds": len(system.runs), "spread": system.machine_spreads[machine]}
            rows.append(vars(metrics) | own | {"name": system.name, "kind": kind})
    rows += [vars(published) | {"kind": "published"} for published in board.published]
    columns = ["rank", "name", "kind", "machine", *_SCORES, "mean_rank", "low", "high", "seeds", "spread"]
    frame = pd.DataFrame(rows, columns=[*columns, *_RATES, *(_AGAINST if board.against else ())])
    return frame.astype(dict.fromkeys(frame.columns[4:], "float") | {"rank": "Int64", "seeds": "Int64"})


def title(test_set: TestSet) -> str:
    if isinstance(test_set.rules, OwnRules):
        return f"{test_set.name}, test clips"
    audio = " (synthetic audio)" if test_set.synthetic else ""
    return f"DCASE {test_set.name}, {_PART_NAMES[test_set.part]} set{audio}"


def score_header(test_set: TestSet) -> str:
    return "Unofficial score" if test_set.rules.ranking == "mean-rank" else "Score"


def ranking_table(board: Leaderboard) -> TextTable:
    """Columns that would be empty in every row are left out."""
    frame = board_frame(board)
    names = [*map(row_name, board.systems), *(f"{published.name} (published)" for published in board.published)]
    cells = pd.DataFrame(
        {
            "#": frame["rank"].astype("string"),
            "System": names,
            "Mean rank": frame["mean_rank"].dropna().map("{:.2f}".format),
            score_header(board.test_set): list(map(score_text, frame["official_score"], frame["spread"])),
            "95 % interval": pd.Series(["\N{EN DASH}".join(map(percent, one.interval or ())) for one in board.systems]),
            **_in_percent(frame[[*_area_keys(board.test_set), "f1"]]),
            "Lead": pd.Series([lead_text(system.lead) if system.lead else "" for system in board.systems]),
        }
    )
    return TextTable(f"{title(board.test_set)}, in per cent", _without_empty(cells), "System", len(board.published))


def shown_leads(board: Leaderboard) -> dict[int, Lead]:
    """By the system's place: over the system that all are set against, or else over the next row."""
    leads = (system.against if board.against else system.lead for system in board.systems)
    return {place: lead for place, lead in enumerate(leads) if lead}


def lead_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One table of the leads with their paired intervals, if there are any."""
    leads = shown_leads(board).items()
    if rows := [{"Systems": f"{board.systems[place].name} over {one.over}"} | lead_cells(one) for place, one in leads]:
        yield TextTable("Leads on the same clips, in points", pd.DataFrame(rows), "Systems")


def machine_lead_tables(board: Leaderboard, most_columns: int = MOST_MACHINE_COLUMNS) -> Iterator[TextTable]:
    """Each system's lead on each machine type: over the system that all are set against, or else over the first."""
    base = next(system for system in board.systems if board.against in (None, system.name))
    if not (base.draws and leads_over(base, board.systems)):
        return
    leads = {machine: leads_over(base, board.systems, machine) for machine in base.machines}
    for machines in in_pages([*leads], most_columns):
        names = [system.name for system in board.systems if system.name in leads[machines[0]]]
        cells = {machine: [lead_text(leads[machine][name], 2) for name in names] for machine in machines}
        clear = {(row, one) for row, name in enumerate(names) for one in machines if leads[one][name].significant}
        heading = f"Lead over {base.name} by machine type, in points"
        yield TextTable(heading, pd.DataFrame({"System name": names} | cells), "System name", marked=frozenset(clear))


def is_clearly_best(board: Leaderboard, system: SystemResult, machine: str | None) -> bool:
    """Ahead of each of the others beyond noise. That is one claim, so it needs no correction."""
    leads = leads_over(system, board.systems, machine).values() if system.draws else ()
    return bool(leads) and all(one._replace(corrected_p_value=None).significant and one.difference < 0 for one in leads)


def decision_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One table of false alarms and recall in each domain, if any system has decisions."""
    frame = board_frame(board).head(len(board.systems)).dropna(subset="false_alarm_rate")
    if len(frame):
        cells = pd.DataFrame({"System": frame["name"], **_in_percent(frame[_decision_keys(board.test_set)])})
        yield TextTable("Decisions, in per cent of the normal and of the faulty clips", _without_empty(cells), "System")


def comparison_tables(
    board: Leaderboard, most_columns: int = MOST_MACHINE_COLUMNS, digits: int = 1
) -> Iterator[TextTable]:
    """Systems by machine types, as a paper shows them. Further machine types continue in further tables."""
    machines = board_machines(board)
    heading = f"{title(board.test_set)}: {score_header(board.test_set).lower()} by machine type, in per cent"
    for page in in_pages(machines, most_columns):
        # A machine type's name has no spaces, so it cannot be mistaken for these two headers.
        columns, marked = {"System name": list(map(row_name, board.systems))}, set()
        for machine in page:
            scores = [s.machines[machine].official_score if machine in s.machines else None for s in board.systems]
            spreads = [system.machine_spreads.get(machine) for system in board.systems]
            columns[machine] = [
                score_text(score, spread, digits) for score, spread in zip(scores, spreads, strict=True)
            ]
            marked |= {(row, machine) for row in _best_rows(board, scores)}
        if page[-1] == machines[-1] and len(machines) > 1:
            columns["All types"] = [
                score_text(system.official_score, system.spread, digits) for system in board.systems
            ]
            marked |= {(row, "All types") for row in _best_rows(board, [s.official_score for s in board.systems])}
        name = f"{heading} (continued)" if page[0] != machines[0] else heading
        yield TextTable(name, pd.DataFrame(columns), "System name", marked=frozenset(marked))


def section_table(test_set: TestSet, systems: Sequence[SystemResult], machine: str) -> TextTable:
    """A row for each system and section of one machine type. Each system's lowest score and lowest AUC are marked."""
    rules, word = test_set.rules, "ID" if test_set.rules.section_word == "id" else "Section"
    rows = []
    for system in systems:
        groups = [group for group in system.sections if group.machine == machine]
        for number in sorted({group.section for group in groups}):
            seeds = by_seed(rules, system.runs, [group for group in groups if group.section == number])
            rows.append(vars(mean_over_seeds(seeds)) | {"System": system.name, word: f"{number:02d}"})
    frame = pd.DataFrame(rows)
    marked = set()
    for system in systems:
        own = [position for position, row in enumerate(rows) if row["System"] == system.name]
        for keys in (["official_score"], [key for key in _area_keys(test_set) if key != "pauc"]):
            values = {(row, _HEADERS[key]): rows[row][key] for row in own for key in keys if rows[row][key] is not None}
            if len(set(values.values())) > 1:
                marked |= {cell for cell, value in values.items() if value == min(values.values())}
    keys = ["official_score", *_area_keys(test_set), *_decision_keys(test_set)]
    cells = _without_empty(frame[["System", word]].assign(**_in_percent(frame[keys])))
    return TextTable(f"{machine} by {rules.section_word}, in per cent", cells, "System", marked=frozenset(marked))


def machine_tables(board: Leaderboard) -> Iterator[TextTable]:
    """One for each system, with a row for each machine type."""
    frame = board_frame(board, by_machine=True).dropna(subset="machine")
    for system in board.systems:
        rows = frame[frame["name"] == system.name]
        cells = pd.DataFrame(
            {
                "Machine type": rows["machine"],
                score_header(board.test_set): list(map(score_text, rows["official_score"], rows["spread"])),
                **_in_percent(rows[[*_area_keys(board.test_set), "precision", "recall", "f1"]]),
            }
        )
        yield TextTable(f"{row_name(system)} by machine type", _without_empty(cells), "Machine type")


def board_machines(board: Leaderboard) -> list[str]:
    return sorted({machine for system in board.systems for machine in system.machines})


def row_name(system: SystemResult) -> str:
    return f"{system.name} (partial)" if system.partial else system.name


def footnotes(board: Leaderboard) -> Iterator[str]:
    """What the columns mean, where the labels and the published figures come from, and the leaderboard's notes."""
    rules = board.test_set.rules
    if rules.ranking == "mean-rank":
        yield "Ranked by mean rank over machine types. The score is the mean of AUC and pAUC."
    else:
        kind = "the official" if rules.is_official else "the"
        yield f"Score: {kind} harmonic mean of all AUCs and pAUCs. Chance is 50."
    if counts := sorted({len(system.runs) for system in board.systems} - {1}):
        yield f"±: mean and standard deviation over {' or '.join(map(str, counts))} seeds."
    if any(system.lead for system in board.systems):
        yield "Lead: over the next row, 'clear' if its paired 95 % interval leaves out zero."
    if board.against:
        yield f"Leads over {board.against}: {CORRECTION}"
    # Tables and pages are passed on, so they get only the last part of a path.
    yield f"Labels: {Path(board.test_set.labels_from).absolute().name}."
    for source in dict.fromkeys(published.source for published in board.published):
        names = ", ".join(published.name for published in board.published if published.source == source)
        yield f"Published, not measured here: {names} ({source})."
    yield from board.notes


def _area_keys(test_set: TestSet) -> list[str]:
    return ["auc", "pauc"] if test_set.rules.domains == "none" else ["auc_source", "auc_target", "pauc"]


def _decision_keys(test_set: TestSet) -> list[str]:
    keys = ["false_alarm_rate", "recall"]
    return keys if test_set.rules.domains == "none" else [f"{key}_{domain}" for key in keys for domain in DOMAINS]


def _best_rows(board: Leaderboard, scores: Sequence[float | None]) -> list[int]:
    """The ranked systems with the highest score, if there are several to compare."""
    ranked = {row: score for row, score in enumerate(scores) if board.systems[row].rank and score is not None}
    return [row for row, score in ranked.items() if len(ranked) > 1 and score == max(ranked.values())]


def _in_percent(metrics: pd.DataFrame) -> "dict[str, pd.Series[str]]":
    return {_HEADERS[key]: metrics[key].map(percent) for key in metrics.columns}


def _without_empty(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.astype(object).fillna("")
    return cells.loc[:, (cells != "").any()]
