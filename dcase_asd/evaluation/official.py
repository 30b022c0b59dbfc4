"""Which clips each metric counts, and how an edition averages the results."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dcase_asd.challenge.editions import DOMAINS, Domain, Edition, Group
from dcase_asd.challenge.metrics import Flags, Floats, auc, decision_metrics, harmonic_mean, partial_auc
from dcase_asd.evaluation.records import DomainResult, LabelledScores, Metrics, RunResult, SectionResult


def has_both_classes(clips: LabelledScores) -> bool:
    return bool(clips.anomalous.any() and not clips.anomalous.all())


def normal_clips_by_domain(clips: LabelledScores) -> dict[Domain | None, Flags]:
    """A domain's AUC sets these against all anomalous clips of the file, which from 2022 on holds both domains."""
    normal = {domain: inside & ~clips.anomalous for domain, inside in clips.domains.items()}
    return {domain: chosen for domain, chosen in normal.items() if chosen.any()}


def section_result(clips: LabelledScores) -> SectionResult:
    anomalous, scores = clips.anomalous, clips.scores
    pauc = partial_auc(anomalous, scores)
    domains = []
    for domain, normal in normal_clips_by_domain(clips).items():
        counted, inside = normal | anomalous, clips.domains[domain]
        result = DomainResult(domain, auc(anomalous[counted], scores[counted]), pauc)
        if clips.decisions is not None:
            decided = decision_metrics(anomalous[inside], clips.decisions[inside])
            result = result._replace(**decided._asdict(), false_alarm_rate=float(clips.decisions[normal].mean()))
        domains.append(result)
    return SectionResult(clips.group, auc(anomalous, scores), pauc, tuple(domains), clips)


def official_mean(edition: Edition, terms: Iterable[tuple[str, ArrayLike]]) -> Floats:
    """Average (machine type, value) pairs, whose values may be arrays of one shape.

    It is one flat harmonic mean, except where systems are ranked by machine type: there each type weighs the same.
    """
    if edition.ranking == "harmonic-mean":
        return harmonic_mean(np.array([value for _, value in terms]))
    by_machine: dict[str, list[Any]] = {}
    for machine, value in terms:
        by_machine.setdefault(machine, []).append(value)
    return np.mean([np.mean(values, axis=0) for values in by_machine.values()], axis=0)


def summarise(edition: Edition, sections: Sequence[SectionResult]) -> Metrics:
    domains = [(section.group.machine, result) for section in sections for result in section.domains]
    aucs = [(machine, result.auc) for machine, result in domains]
    paucs = [(section.group.machine, section.pauc) for section in sections]

    def domain_auc(domain: Domain) -> float | None:
        terms = [(machine, result.auc) for machine, result in domains if result.domain == domain]
        return float(official_mean(edition, terms)) if terms else None

    source, target = ([result for _, result in domains if result.domain == domain] for domain in DOMAINS)
    # A harmonic mean of the decisions' metrics would be zero as soon as one section raises no alarm.
    return Metrics(
        official_score=float(official_mean(edition, aucs + paucs)),
        auc=float(official_mean(edition, aucs)),
        auc_source=domain_auc("source"),
        auc_target=domain_auc("target"),
        pauc=float(official_mean(edition, paucs)),
        precision=_mean([result.precision for _, result in domains]),
        recall=_mean([result.recall for _, result in domains]),
        f1=_mean([result.f1 for _, result in domains]),
        false_alarm_rate=_mean([result.false_alarm_rate for _, result in domains]),
        false_alarm_rate_source=_mean([result.false_alarm_rate for result in source]),
        false_alarm_rate_target=_mean([result.false_alarm_rate for result in target]),
        recall_source=_mean([result.recall for result in source]),
        recall_target=_mean([result.recall for result in target]),
    )


def by_seed(edition: Edition, runs: Sequence[RunResult], groups: Collection[Group]) -> list[Metrics]:
    """Each run's metrics on some of its score files."""
    return [summarise(edition, [section for section in run.sections if section.group in groups]) for run in runs]


def mean_over_seeds(seeds: Sequence[Metrics]) -> Metrics:
    if len(seeds) == 1:
        return seeds[0]
    means: dict[str, Any] = {key.name: _mean([getattr(seed, key.name) for seed in seeds]) for key in fields(Metrics)}
    return Metrics(**means)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None
