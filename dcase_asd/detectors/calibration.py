"""From held-out scores to the threshold of each section."""

from collections.abc import Iterable, Sequence

from dcase_asd.challenge.editions import Section
from dcase_asd.detectors.records import Calibration, HeldOutScore
from dcase_asd.scoring.thresholds import Threshold, ThresholdRule

_ENOUGH_FOR_A_SECTION = 20
_ENOUGH_FOR_A_TARGET_DOMAIN = 5


def normal_scores(held_out: Sequence[HeldOutScore], section: Section) -> list[float]:
    """Held-out scores in the training clips' own mix of domains."""
    return _of_section([clip for clip in held_out if not clip.for_target_only], section, _ENOUGH_FOR_A_SECTION)


def calibrate(
    rule: ThresholdRule, held_out: Sequence[HeldOutScore], sections: Iterable[Section]
) -> tuple[Calibration, ...]:
    source = [clip for clip in held_out if clip.domain != "target"]
    target = [clip for clip in held_out if clip.domain == "target"]

    def threshold(section: Section) -> Threshold:
        source_scores = _of_section(source, section, _ENOUGH_FOR_A_SECTION)
        if rule.per_domain and source_scores:
            return rule.fit_domains(source_scores, _of_section(target, section, _ENOUGH_FOR_A_TARGET_DOMAIN))
        return rule.fit(normal_scores(held_out, section))

    return tuple(Calibration(machine=one.machine, section=one.number, threshold=threshold(one)) for one in sections)


def _of_section(held_out: Sequence[HeldOutScore], section: Section, enough: int) -> list[float]:
    """The held-out scores of one section, or of its machine type if the section has too few."""
    of_machine = [clip for clip in held_out if clip.machine == section.machine]
    of_section = [clip for clip in of_machine if clip.section == section.number]
    return [clip.score for clip in (of_section if len(of_section) >= enough else of_machine)]
