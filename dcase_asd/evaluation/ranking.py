"""Putting systems in order. Only those that were scored on the very same clips are compared."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from dcase_asd.challenge.editions import Rules
from dcase_asd.challenge.published import PUBLISHED
from dcase_asd.evaluation import coverage
from dcase_asd.evaluation.bootstrap import resampled_scores, score_interval
from dcase_asd.evaluation.leads import Sample, lead, leads_over
from dcase_asd.evaluation.official import by_seed, mean_over_seeds
from dcase_asd.evaluation.records import (
    Leaderboard,
    NothingToEvaluate,
    RunResult,
    SystemResult,
    TestSet,
    spread_of,
)
from dcase_asd.support.errors import listing

_DIGITS = 12  # equal areas that were summed in another order still tie


def rank_systems(
    test_set: TestSet, runs_by_system: Mapping[str, Sequence[RunResult]], notes: Sequence[str], *, intervals: bool
) -> Leaderboard:
    """The systems on the largest set of clips are ranked; the others follow without a rank."""
    notes = list(notes)
    cohorts: dict[Hashable, list[SystemResult]] = {}
    for name, runs in runs_by_system.items():
        fullest = max(runs, key=_clip_count)
        alike = [run for run in runs if _clips_key(run) == _clips_key(fullest)]
        if others := [run.seed for run in runs if _clips_key(run) != _clips_key(fullest)]:
            notes.append(f"{name}: left out seed {listing(others)}, scored on other clips than seed {fullest.seed}.")
        if fullest.sections:
            cohorts.setdefault(_clips_key(fullest), []).append(_system_result(test_set, name, alike))
    if not cohorts:
        raise NothingToEvaluate("\n".join([f"There is nothing to evaluate for {test_set.name}.", *notes]))

    first, *rest = sorted(cohorts.values(), key=lambda cohort: (-cohort[0].clips, -len(cohort)))
    ordered = [_ranked(test_set.rules, first), *(sorted(cohort, key=_by_score) for cohort in rest)]
    if intervals:
        ordered = [_with_intervals(test_set.rules, cohort) for cohort in ordered]
    systems = tuple(replace(system, cohort=number) for number, cohort in enumerate(ordered) for system in cohort)
    complete = coverage.is_complete(test_set, systems[0])
    published = PUBLISHED.get((test_set.name, test_set.part), ()) if complete else ()
    return Leaderboard(test_set, systems, complete, published, (*coverage.remarks(test_set, systems), *notes))


def set_against(board: Leaderboard, name: str) -> Leaderboard:
    leads = leads_over(next(system for system in board.systems if system.name == name), board.systems)
    return replace(
        board, systems=tuple(replace(one, against=leads.get(one.name)) for one in board.systems), against=name
    )


def _clip_count(run: RunResult) -> int:
    return sum(len(section.clips.names) for section in run.sections)


def _clips_key(run: RunResult) -> Hashable:
    return tuple(
        (section.group, tuple(section.clips.names), section.clips.anomalous.tobytes()) for section in run.sections
    )


def _system_result(test_set: TestSet, name: str, runs: Sequence[RunResult]) -> SystemResult:
    rules, groups = test_set.rules, [section.group for section in runs[0].sections]
    seeds = by_seed(rules, runs, groups)
    machines = {
        machine: by_seed(rules, runs, [group for group in groups if group.machine == machine])
        for machine in sorted({group.machine for group in groups})
    }
    return SystemResult(
        **vars(mean_over_seeds(seeds)),
        name=name,
        clips=_clip_count(runs[0]),
        machines={machine: mean_over_seeds(own) for machine, own in machines.items()},
        sections={group: mean_over_seeds(by_seed(rules, runs, [group])) for group in groups},
        runs=tuple(runs),
        seed_scores=tuple(seed.official_score for seed in seeds),
        spread=spread_of([seed.official_score for seed in seeds]),
        machine_seed_scores={machine: tuple(one.official_score for one in own) for machine, own in machines.items()},
        missing=tuple(group for group in test_set.groups if group not in groups),
    )


def _by_score(system: SystemResult) -> tuple[float, str]:
    return -system.official_score, system.name


def _ranked(rules: Rules, systems: Sequence[SystemResult]) -> list[SystemResult]:
    if rules.ranking == "mean-rank":
        systems = [replace(system, mean_rank=rank) for system, rank in zip(systems, _mean_ranks(systems), strict=True)]
    standing = {system.name: round(system.mean_rank or -system.official_score, _DIGITS) for system in systems}
    return [
        replace(system, rank=1 + sum(other < standing[system.name] for other in standing.values()))
        for system in sorted(systems, key=lambda system: (standing[system.name], _by_score(system)))
    ]


def _mean_ranks(systems: Sequence[SystemResult]) -> list[float]:
    """Each system's ranks by AUC and by pAUC, averaged over the machine types. Tied systems share their places."""
    contests = [
        [round(getattr(system.machines[machine], metric), _DIGITS) for system in systems]
        for machine in systems[0].machines
        for metric in ("auc", "pauc")
    ]
    places = [
        [sum(other > value for other in values) + (values.count(value) + 1) / 2 for value in values]
        for values in contests
    ]
    return [fmean(own) for own in zip(*places, strict=True)]


def _with_intervals(rules: Rules, systems: Sequence[SystemResult]) -> list[SystemResult]:
    results = [
        replace(system, interval=score_interval(resampled, system.official_score), draws=resampled.by_chance)
        for system, resampled in zip(systems, resampled_scores(rules, systems), strict=True)
    ]
    for position, (system, following) in enumerate(list(pairwise(results))):
        if system.rank is not None:
            results[position] = replace(system, lead=lead([Sample.of(system)], [Sample.of(following)], following.name))
    return results
