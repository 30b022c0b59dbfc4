"""The last stage: comparing each score with its threshold."""

from collections.abc import Sequence
from typing import NamedTuple

from dcase_asd.challenge.editions import PARTS, Domain, Section
from dcase_asd.challenge.score_files import decisions_csv, read_decisions, read_scores
from dcase_asd.data.dataset import Clip
from dcase_asd.detection.thresholds import Threshold
from dcase_asd.workspace.records import ClipNotes
from dcase_asd.workspace.run import Run


class Alarms(NamedTuple):
    flagged: int
    clips: int


class Decisions(NamedTuple):
    """The outcome for one section."""

    machine: str
    section: int
    threshold: Threshold
    flagged: int
    test_clips: int
    false_alarms: dict[Domain | None, Alarms]  # among the test clips that are labelled normal, by their true domain
    not_judged: dict[str, str]  # the cause, by clip name. An edition's clips get a decision all the same


def write_decisions(run: Run, machines: Sequence[str]) -> list[Decisions]:
    """Write the decision files that are missing or out of date. The caller holds the run's lock."""
    models = run.current_models()
    thresholds = {section: one for section, one in run.thresholds().items() if section.machine in machines}
    decided: dict[Section, dict[Clip, bool]] = {section: {} for section in thresholds}
    not_judged: dict[Section, dict[str, str]] = {section: {} for section in thresholds}
    for part in PARTS:
        files = run.files(part)
        for group, path in files.scores.items():
            if (section := Section.of(group)) not in thresholds:
                continue
            notes = run.clip_notes(part, group)
            withheld = {} if run.dataset.edition.is_challenge else notes.no_verdict
            if group in files.decisions:
                decisions = read_decisions(files.decisions[group])
            else:
                scores = {name: score for name, score in read_scores(path).items() if name not in withheld}
                if decisions := _decide(scores, notes, thresholds[section]):
                    run.save_decisions(part, group, models[section], decisions_csv(decisions))
            clips = run.dataset.test_clips(part)[group]
            decided[section] |= {clip: decisions[clip.name] for clip in clips if clip.name in decisions}
            not_judged[section] |= notes.no_verdict
    return [
        _outcome(section, thresholds[section], decided[section], not_judged[section]) for section in sorted(decided)
    ]


def _decide(scores: dict[str, float], notes: ClipNotes, threshold: Threshold) -> dict[str, bool]:
    target = set(notes.target)
    return {
        name: score > threshold.of_domain("target" if name in target else None).value for name, score in scores.items()
    }


def _outcome(
    section: Section, threshold: Threshold, decided: dict[Clip, bool], not_judged: dict[str, str]
) -> Decisions:
    normal: dict[Domain | None, list[bool]] = {}
    for clip, flagged in decided.items():
        if clip.anomalous is False:
            normal.setdefault(clip.domain, []).append(flagged)
    false_alarms = {domain: Alarms(sum(flags), len(flags)) for domain, flags in normal.items()}
    return Decisions(*section, threshold, sum(decided.values()), len(decided), false_alarms, not_judged)
