"""Whether results cover an edition's official test clips, and what to tell the reader where they do not."""

from collections.abc import Iterable, Iterator, Sequence

from dcase_asd.challenge.editions import Edition, Group
from dcase_asd.challenge.names import evaluation_clip_names
from dcase_asd.evaluation.records import LabelledScores, SystemResult, TestSet
from dcase_asd.support.errors import listing

# Development files have 200 clips from 2022 on. Before that their sizes vary, and only this floor is checked.
_DEVELOPMENT_CLIPS = 200
_FEWEST_EARLY_DEVELOPMENT_CLIPS = 150
_FEWEST_FOR_STEADY_INTERVALS = 10
_RULES = {"assumed": "assumed from earlier years", "user": "those of your edition file"}


def group_name(edition: Edition, group: Group) -> str:
    return f"{group.machine} {edition.section_word} {group.section:02d} {group.domain or ''}".rstrip()


def is_complete(test_set: TestSet, system: SystemResult) -> bool:
    return test_set.edition.is_official and not test_set.synthetic and not _shortfall(test_set, system)


def remarks(test_set: TestSet, systems: Sequence[SystemResult]) -> Iterator[str]:
    best = systems[0]
    if test_set.synthetic:
        yield "The audio is synthetic: these figures say nothing about real machines."
    elif test_set.edition.is_official and (shortfall := _shortfall(test_set, best)):
        yield f"Not comparable with published scores: {shortfall}."
    if test_set.edition.is_challenge and not test_set.edition.is_official:
        yield f"The rules used here are {_RULES[test_set.edition.origin]}, and may not be the organisers'."
    for system in systems:
        fused = system.runs[0].run and system.runs[0].run.system.fused
        if fused and fused.caveat:
            yield f"{system.name}: {fused.caveat}"
        lacks = f"lacks {_lacking(test_set.edition, system.missing, system)}" if system.missing else ""
        if system.rank is None:
            yield f"{system.name} is not ranked: it {lacks or 'was scored on other clips than the ranked systems'}."
        elif lacks and system is best:
            yield f"Partial results: {listing(each.name for each in systems if each.rank)} {lacks}."
    sections = [section.clips for section in best.runs[0].sections]
    if test_set.edition.domains == "hidden" and (one := [s.group for s in best.runs[0].sections if len(s.domains) < 2]):
        names = listing(group_name(test_set.edition, group) for group in one)
        yield f"One domain has no normal test clips in {names}, so its AUC is left out of the score."
    fewest = min(min(clips.anomalous.sum(), (~clips.anomalous).sum()) for clips in sections)
    if best.interval and fewest < _FEWEST_FOR_STEADY_INTERVALS:
        yield f"The intervals are wide, since a score file has as few as {fewest} clips of one label."
    if test_set.edition.ranking == "harmonic-mean":
        yield from _zero_scores(test_set.edition, systems)


def _zero_scores(edition: Edition, systems: Sequence[SystemResult]) -> Iterator[str]:
    for system in systems:
        sections = (section for run in system.runs for section in run.sections)
        if groups := [section.group for section in sections if any(result.auc == 0 for result in section.domains)]:
            names = listing(dict.fromkeys(group_name(edition, group) for group in groups))
            seed = " of that seed" if len(system.runs) > 1 else ""
            yield f"{system.name} has an AUC of 0 in {names}, which makes the harmonic mean{seed} 0."


def _shortfall(test_set: TestSet, system: SystemResult) -> str:
    """How the system's clips differ from the official ones; empty if they do not."""
    edition = test_set.edition
    odd = [section.clips for section in system.runs[0].sections if not _has_official_clips(test_set, section.clips)]
    if len(odd) == len(system.sections):
        return f"these {system.clips:,} clips are not the official test set"
    if odd:
        sizes = listing((f"{group_name(edition, clips.group)} ({len(clips.names)})" for clips in odd), 4)
        return f"the number of clips is not the official one in {sizes}"
    absent = [group for group in edition.groups(test_set.part) if group not in system.sections]
    return f"those include {_lacking(edition, absent, system)}" if absent else ""


def _has_official_clips(test_set: TestSet, clips: LabelledScores) -> bool:
    if test_set.part == "eval":
        return len(clips.names) == len(evaluation_clip_names(test_set.edition, clips.group))
    if test_set.edition.domains == "hidden":
        return len(clips.names) == _DEVELOPMENT_CLIPS
    return len(clips.names) >= _FEWEST_EARLY_DEVELOPMENT_CLIPS


def _lacking(edition: Edition, groups: Iterable[Group], system: SystemResult) -> str:
    """Names a machine type once if all of it is absent."""
    names = (group_name(edition, group) if group.machine in system.machines else group.machine for group in groups)
    return listing(dict.fromkeys(names))
