"""Scoring one run's files against the labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from dcase_asd.challenge.editions import Group, Rules
from dcase_asd.challenge.ground_truth import GroundTruth, Label, labels_from_names, under_true_names
from dcase_asd.challenge.locations import Location
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.evaluation.official import has_both_classes, labelled_scores, section_result
from dcase_asd.evaluation.records import SectionResult
from dcase_asd.support.errors import listing


@dataclass
class Evaluator:
    """Holds the labels that all systems are judged by, and remembers which score files it had to leave out."""

    rules: Rules
    truth: GroundTruth | None  # None takes the labels from the rows' own names
    with_decisions: bool = True
    _without_labels: set[Group] = field(default_factory=set)
    _of_one_class: set[Group] = field(default_factory=set)

    def sections(
        self, scores: Mapping[Group, Location], decisions: Mapping[Group, Location]
    ) -> tuple[SectionResult, ...]:
        ordered = sorted(scores, key=lambda group: (group.machine, group.section, group.domain or ""))
        return tuple(filter(None, (self._section(group, scores[group], decisions.get(group)) for group in ordered)))

    def notes(self) -> Iterator[str]:
        reasons = {
            "which have no labels": self._without_labels,
            "as an AUC needs both normal and anomalous test clips": self._of_one_class,
        }
        for reason, groups in reasons.items():
            if groups:
                yield f"Left out {listing(sorted(group_name(self.rules, group) for group in groups))}, {reason}."

    def _section(self, group: Group, score_file: Location, decision_file: Location | None) -> SectionResult | None:
        if self.truth and not self.truth.labels.get(group):
            self._without_labels.add(group)
            return None
        scores: Mapping[str, float] = read_scores(score_file)
        decisions: Mapping[str, bool] | None = (
            read_decisions(decision_file) if decision_file and self.with_decisions else None
        )
        labels, aliases, origin = self._labels(group, scores, score_file)
        if self.rules.has_official_names:  # a user's own test clips need not all have labels
            scores = under_true_names(scores, labels, aliases, score_file, origin)
            if decisions and decision_file:
                decisions = under_true_names(decisions, labels, aliases, decision_file, origin)
        clips = labelled_scores(group, labels, scores, decisions)
        if not has_both_classes(clips):
            self._of_one_class.add(group)
            return None
        return section_result(clips)

    def _labels(
        self, group: Group, scores: Mapping[str, float], file: Location
    ) -> tuple[Mapping[str, Label], Mapping[str, str], str]:
        """The labels, other names for their clips, and where they are from."""
        if self.truth is None:
            return labels_from_names(scores, self.rules, group, file), {}, file.name
        return self.truth.labels[group], self.truth.aliases.get(group, {}), self.truth.origin
