"""A leaderboard, or the main table, as JSON."""

import json
from dataclasses import asdict, fields
from typing import Any

from dcase_asd.evaluation.records import Lead, Leaderboard, MainRow, MainTable, Metrics, Results, SystemResult


def as_json(results: Results) -> str:
    return (
        json.dumps(_table_record(results) if isinstance(results, MainTable) else _board_record(results), indent=2)
        + "\n"
    )


def _table_record(table: MainTable) -> dict[str, Any]:
    def row_record(row: MainRow) -> dict[str, Any]:
        cells = {str(column): row.cells.get(column) for column in table.columns}
        return {
            "name": row.name,
            "scores": {key: one and one._asdict() | {"lead": _lead(one.lead)} for key, one in cells.items()},
        }

    return {
        "columns": [*map(str, table.columns)],
        "systems": [*map(row_record, table.systems)],
        "published": [*map(row_record, table.published)],
        "against": table.against,
        "notes": table.notes,
        "leaderboards": [*map(_board_record, table.leaderboards.values())],
    }


def _lead(lead: Lead | None) -> dict[str, Any] | None:
    return lead and lead._asdict() | {"significant": lead.significant}


def _board_record(board: Leaderboard) -> dict[str, Any]:
    test_set = board.test_set
    return {
        "systems": [_system_record(system) for system in board.systems],
        "dataset": test_set.name,
        "part": test_set.part,
        "rules_from": test_set.rules.origin,
        "ranking": test_set.rules.ranking,
        "labels_from": test_set.labels_from,
        "synthetic": test_set.synthetic,
        "complete": board.complete,
        "published": [asdict(published) for published in board.published],
        "notes": board.notes,
    }


def _system_record(system: SystemResult) -> dict[str, Any]:
    return {
        "name": system.name,
        "rank": system.rank,
        **{key.name: getattr(system, key.name) for key in fields(Metrics)},
        "mean_rank": system.mean_rank,
        "interval": system.interval,
        "lead": _lead(system.lead),
        "against": _lead(system.against),
        "seeds": [
            {"seed": run.seed, "official_score": score}
            for run, score in zip(system.runs, system.seed_scores, strict=True)
        ],
        "spread": system.spread,
        "clips": system.clips,
        "partial": system.partial,
        "missing": [group._asdict() for group in system.missing],
        "machines": {
            machine: vars(metrics) | {"spread": system.machine_spreads[machine]}
            for machine, metrics in system.machines.items()
        },
        "sections": [group._asdict() | vars(metrics) for group, metrics in system.sections.items()],
    }
