"""Whether results cover an edition's official test clips, and what to tell the reader where they do not."""

from collections.abc import Iterable, Iterator, Sequence

from dcase_asd.challenge.editions import Edition, Group, Rules
from dcase_asd.challenge.names import evaluation_clip_names
from dcase_asd.evaluation.records import LabelledScores, SystemResult, TestSet
from dcase_asd.support.errors import listing

# Development files have 200 clips from 2022 on. Before that their sizes vary, and only this floor is checked.
_DEVELOPMENT_CLIPS = 200
_FEWEST_EARLY_DEVELOPMENT_CLIPS = 150
_FEWEST_FOR_STEADY_INTERVALS = 10
_RULES = {"assumed": "assumed from earlier years", "user": "those of your edition file"}


def group_name(rules: Rules, group: Group) -> str:
    return f"{group.machine} {rules.section_word} {group.section:02d} {group.domain or ''}".rstrip()


def is_complete(test_set: TestSet, system: SystemResult) -> bool:
    return test_set.rules.is_official and not test_set.synthetic and not _shortfall(test_set, system)


def remarks(test_set: TestSet, systems: Sequence[SystemResult]) -> Iterator[str]:
    best = systems[0]
    if test_set.synthetic:
        yield "The audio is synthetic: these figures say nothing about real machines."
    elif test_set.rules.is_official and (shortfall := _shortfall(test_set, best)):
        yield f"Not comparable with published scores: {shortfall}."
    if test_set.rules.is_provisional:
        yield f"The rules used here are {_RULES[test_set.rules.origin]}, and may not be the organisers'."
    for system in systems:
        for run in (one.run for one in system.runs if one.run and one.run.system.reads_test_clips):
            yield from (
                f"{run.name}: {tuning}" for tuning in {one.tuning for one in run.current_models().values()} if tuning
            )
        lacks = f"lacks {_lacking(test_set.rules, system.missing, system)}" if system.missing else ""
        if system.rank is None:
            yield f"{system.name} is not ranked: it {lacks or 'was scored on other clips than the ranked systems'}."
        elif lacks and system is best:
            yield f"Partial results: {listing(each.name for each in systems if each.rank)} {lacks}."
    sections = [section.clips for section in best.runs[0].sections]
    if test_set.rules.domains == "hidden" and (one := [s.group for s in best.runs[0].sections if len(s.domains) < 2]):
        names = listing(group_name(test_set.rules, group) for group in one)
        yield f"One domain has no normal test clips in {names}, so its AUC is left out of the score."
    fewest = min(min(clips.anomalous.sum(), (~clips.anomalous).sum()) for clips in sections)
    if best.interval and fewest < _FEWEST_FOR_STEADY_INTERVALS:
        yield f"The intervals are wide, since a score file has as few as {fewest} clips of one label."
    if test_set.rules.ranking == "harmonic-mean":
        yield from _zero_scores(test_set.rules, systems)


def _zero_scores(rules: Rules, systems: Sequence[SystemResult]) -> Iterator[str]:
    for system in systems:
        sections = (section for run in system.runs for section in run.sections)
        if groups := [section.group for section in sections if any(result.auc == 0 for result in section.domains)]:
            names = listing(dict.fromkeys(group_name(rules, group) for group in groups))
            seed = " of that seed" if len(system.runs) > 1 else ""
            yield f"{system.name} has an AUC of 0 in {names}, which makes the harmonic mean{seed} 0."


def _shortfall(test_set: TestSet, system: SystemResult) -> str:
    """How the system's clips differ from the official ones; empty if they do not."""
    rules = test_set.rules
    odd = [section.clips for section in system.runs[0].sections if not _has_official_clips(test_set, section.clips)]
    if len(odd) == len(system.sections):
        return f"these {system.clips:,} clips are not the official test set"
    if odd:
        sizes = listing((f"{group_name(rules, clips.group)} ({len(clips.names)})" for clips in odd), 4)
        return f"the number of clips is not the official one in {sizes}"
    absent = [group for group in rules.groups(test_set.part) if group not in system.sections]
    return f"those include {_lacking(rules, absent, system)}" if absent else ""


def _has_official_clips(test_set: TestSet, clips: LabelledScores) -> bool:
    if test_set.part == "eval" and isinstance(test_set.rules, Edition):
        return len(clips.names) == len(evaluation_clip_names(test_set.rules, clips.group))
    if test_set.rules.domains == "hidden":
        return len(clips.names) == _DEVELOPMENT_CLIPS
    return len(clips.names) >= _FEWEST_EARLY_DEVELOPMENT_CLIPS


def _lacking(rules: Rules, groups: Iterable[Group], system: SystemResult) -> str:
    """Names a machine type once if all of it is absent."""
    names = (group_name(rules, group) if group.machine in system.machines else group.machine for group in groups)
    return listing(dict.fromkeys(names))
