"""A leaderboard as JSON."""

import json
from dataclasses import asdict, fields
from typing import Any

from dcase_asd.evaluation.records import Leaderboard, Metrics, SystemResult


def as_json(board: Leaderboard) -> str:
    test_set = board.test_set
    content = {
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
    return json.dumps(content, indent=2) + "\n"


def _system_record(system: SystemResult) -> dict[str, Any]:
    lead = system.lead
    return {
        "name": system.name,
        "rank": system.rank,
        **{key.name: getattr(system, key.name) for key in fields(Metrics)},
        "mean_rank": system.mean_rank,
        "interval": system.interval,
        "lead": lead and lead._asdict() | {"significant": lead.significant},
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
