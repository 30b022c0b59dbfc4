"""From held-out scores to the threshold of each section."""

from collections.abc import Iterable, Sequence

from dcase_asd.challenge.editions import Section
from dcase_asd.detectors.records import Calibration, HeldOutScore
from dcase_asd.scoring.thresholds import ThresholdRule

_ENOUGH_FOR_A_SECTION = 20


def normal_scores(held_out: Sequence[HeldOutScore], section: Section) -> list[float]:
    """The held-out scores of one section, or of its machine type if the section has too few."""
    of_machine = [clip for clip in held_out if clip.machine == section.machine]
    of_section = [clip for clip in of_machine if clip.section == section.number]
    return [clip.score for clip in (of_section if len(of_section) >= _ENOUGH_FOR_A_SECTION else of_machine)]


def calibrate(
    rule: ThresholdRule, held_out: Sequence[HeldOutScore], sections: Iterable[Section]
) -> tuple[Calibration, ...]:
    return tuple(
        Calibration(machine=one.machine, section=one.number, threshold=rule.fit(normal_scores(held_out, one)))
        for one in sections
    )
