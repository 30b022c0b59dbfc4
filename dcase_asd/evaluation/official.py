"""Which clips each metric counts, and how an edition averages the results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from statistics import fmean
from typing import Any

import numpy as np

from dcase_asd.challenge.editions import DOMAINS, Domain, Group, Rules
from dcase_asd.challenge.ground_truth import Label
from dcase_asd.challenge.metrics import Flags, auc, decision_metrics, official_mean, partial_auc
from dcase_asd.evaluation.records import DomainResult, LabelledScores, Metrics, RunResult, SectionResult


def labelled_scores(
    group: Group, labels: Mapping[str, Label], scores: Mapping[str, float], decisions: Mapping[str, bool] | None
) -> LabelledScores:
    """The clips that have a label. Each must have a score; one without a verdict has raised no alarm."""
    names = sorted(labels)
    domains = [labels[name].domain for name in names]
    return LabelledScores(
        group=group,
        names=names,
        anomalous=np.array([labels[name].anomalous for name in names], dtype=bool),
        domains={key: np.array([domain == key for domain in domains]) for key in (*DOMAINS, None) if key in domains},
        scores=np.array([scores[name] for name in names], dtype=np.float64),
        decisions=None if decisions is None else np.array([decisions.get(name, False) for name in names], dtype=bool),
    )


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


def summarise(rules: Rules, sections: Sequence[SectionResult]) -> Metrics:
    domains = [(section.group.machine, result) for section in sections for result in section.domains]
    aucs = [(machine, result.auc) for machine, result in domains]
    paucs = [(section.group.machine, section.pauc) for section in sections]

    def domain_auc(domain: Domain) -> float | None:
        terms = [(machine, result.auc) for machine, result in domains if result.domain == domain]
        return float(official_mean(rules, terms)) if terms else None

    source, target = ([result for _, result in domains if result.domain == domain] for domain in DOMAINS)
    # A harmonic mean of the decisions' metrics would be zero as soon as one section raises no alarm.
    return Metrics(
        official_score=float(official_mean(rules, aucs + paucs)),
        auc=float(official_mean(rules, aucs)),
        auc_source=domain_auc("source"),
        auc_target=domain_auc("target"),
        pauc=float(official_mean(rules, paucs)),
        precision=_mean([result.precision for _, result in domains]),
        recall=_mean([result.recall for _, result in domains]),
        f1=_mean([result.f1 for _, result in domains]),
        false_alarm_rate=_mean([result.false_alarm_rate for _, result in domains]),
        false_alarm_rate_source=_mean([result.false_alarm_rate for result in source]),
        false_alarm_rate_target=_mean([result.false_alarm_rate for result in target]),
        recall_source=_mean([result.recall for result in source]),
        recall_target=_mean([result.recall for result in target]),
    )


def by_seed(rules: Rules, runs: Sequence[RunResult], groups: Collection[Group]) -> list[Metrics]:
    """Each run's metrics on some of its score files."""
    return [summarise(rules, [section for section in run.sections if section.group in groups]) for run in runs]


def mean_over_seeds(seeds: Sequence[Metrics]) -> Metrics:
    if len(seeds) == 1:
        return seeds[0]
    means: dict[str, Any] = {key.name: _mean([getattr(seed, key.name) for seed in seeds]) for key in fields(Metrics)}
    return Metrics(**means)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known and len(known) == len(values) else None
