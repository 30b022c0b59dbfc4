"""The result file that an edition's official evaluator writes.

Two of the evaluators' faults are not copied: `official score ci95`, which is far too narrow, is left out, and the
source and target means of each machine type are right for 2022 too.
"""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from statistics import fmean

from dcase_asd.challenge.csv_text import csv_bytes
from dcase_asd.challenge.editions import DOMAINS, Rules
from dcase_asd.challenge.metrics import harmonic_mean
from dcase_asd.evaluation.official import summarise
from dcase_asd.evaluation.records import Leaderboard, SectionResult
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import write_atomically

Row = Sequence[str | float | None]

_COLUMNS = {"auc": "AUC", "pauc": "pAUC", "precision": "precision", "recall": "recall", "f1": "F1 score"}
_DECISION_KEYS = ("precision", "recall", "f1")


def write_result_csvs(board: Leaderboard, folder: str | PathLike[str]) -> list[Path]:
    """One file for each system and seed, named as the evaluator names it."""
    rules = board.test_set.rules
    pattern = "result_{}.csv" if rules.ranking == "mean-rank" else "{}_result.csv"
    contents: dict[Path, bytes] = {}
    for system in board.systems:
        for run in system.runs:
            name = re.sub(r"[^\w.+=-]", "_", system.name) + (f"_seed{run.seed}" if len(system.runs) > 1 else "")
            path = Path(folder, pattern.format(name))
            if path in contents:
                raise UserError(f"Two systems would both be written to {path}. Rename one of their folders.")
            contents[path] = result_csv(rules, run.sections)
    for path, content in contents.items():
        write_atomically(path, content)
    return list(contents)


def result_csv(rules: Rules, sections: Sequence[SectionResult]) -> bytes:
    by_machine: dict[str, list[SectionResult]] = {}
    for section in sections:
        by_machine.setdefault(section.group.machine, []).append(section)
    rows: list[Row] = []
    if rules.domains == "none":
        for machine in filter(by_machine.__contains__, rules.sections["dev"]):
            rows += [[machine], *_rows_without_domains(by_machine[machine]), []]
        return csv_bytes(rows)
    section_rows = _rows_by_domain if rules.domains == "known" else _rows_of_both_domains
    for machine, own in sorted(by_machine.items()):
        rows += [[machine], *section_rows(own), *_mean_rows(own, ""), []]
    rows += [["", "", *_COLUMNS.values()], *_mean_rows(sections, " over all machine types, sections, and domains"), []]
    return csv_bytes([*rows, ["official score", "", summarise(rules, sections).official_score], []])


def _rows_without_domains(sections: Sequence[SectionResult]) -> Iterator[Row]:
    yield ["id", "AUC", "pAUC"]
    for section in sections:
        yield [f"{section.group.section:02d}", section.auc, section.pauc]
    yield ["Average", fmean(section.auc for section in sections), fmean(section.pauc for section in sections)]


def _rows_by_domain(sections: Sequence[SectionResult]) -> Iterator[Row]:
    yield ["section", "domain", *_COLUMNS.values()]
    for section in sorted(sections, key=lambda section: (section.group.domain, section.group.section)):
        result = section.domains[0]
        yield [f"{section.group.section:02d}", result.domain, *(getattr(result, key) for key in _COLUMNS)]


def _rows_of_both_domains(sections: Sequence[SectionResult]) -> Iterator[Row]:
    decision_columns = [f"{_COLUMNS[key]} ({domain})" for key in _DECISION_KEYS for domain in DOMAINS]
    yield ["section", "AUC (all)", "AUC (source)", "AUC (target)", "pAUC", *decision_columns]
    for section in sections:
        domains = {result.domain: result for result in section.domains}
        aucs = [getattr(domains.get(domain), "auc", None) for domain in DOMAINS]
        decided = [getattr(domains.get(domain), key, None) for key in _DECISION_KEYS for domain in DOMAINS]
        yield [f"{section.group.section:02d}", section.auc, *aucs, section.pauc, *decided]
    yield ["", "", *_COLUMNS.values()]


def _mean_rows(sections: Sequence[SectionResult], ending: str) -> Iterator[Row]:
    domains = [result for section in sections for result in section.domains]
    means = {"arithmetic mean": domains, "harmonic mean": domains}
    means |= {
        f"{domain} harmonic mean": [result for result in domains if result.domain == domain] for domain in DOMAINS
    }
    for label, chosen in means.items():
        mean = fmean if label == "arithmetic mean" else harmonic_mean
        columns = [[getattr(result, key) for result in chosen] for key in _COLUMNS]
        yield [
            label + ending,
            "",
            *(float(mean(values)) if values and None not in values else None for values in columns),
        ]
