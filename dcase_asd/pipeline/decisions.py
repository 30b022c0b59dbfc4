"""The last stage: comparing each score with its threshold."""

from typing import NamedTuple

from dcase_asd.challenge.editions import PARTS, Section
from dcase_asd.challenge.score_files import decisions_csv, read_decisions, read_scores
from dcase_asd.pipeline.resolve import ResolvedRecipe
from dcase_asd.scoring.thresholds import Threshold


class Decisions(NamedTuple):
    """The outcome for one section."""

    machine: str
    section: int
    threshold: Threshold
    flagged: int
    test_clips: int


def write_decisions(resolved: ResolvedRecipe) -> list[Decisions]:
    """Write the decision files that are missing or out of date. The caller holds the run's lock."""
    run = resolved.run
    models, thresholds = run.current_models(), run.thresholds()
    alarms: dict[Section, list[bool]] = {}
    for part in PARTS:
        files = run.files(part)
        for group, path in files.scores.items():
            if group.machine not in resolved.machines:
                continue
            section = Section.of(group)
            if group in files.decisions:
                decisions = read_decisions(files.decisions[group])
            else:
                decisions = {name: score > thresholds[section].value for name, score in read_scores(path).items()}
                run.save_csv("decision_result", part, group, models[section], decisions_csv(decisions))
            alarms.setdefault(section, []).extend(decisions.values())
    return [Decisions(*one, thresholds[one], sum(alarms[one]), len(alarms[one])) for one in sorted(alarms)]
