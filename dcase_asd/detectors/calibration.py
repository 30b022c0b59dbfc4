"""Which held-out scores speak for a section."""

from collections.abc import Iterable, Sequence

from dcase_asd.scoring.thresholds import ThresholdRule
from dcase_asd.workspace.records import Calibration, HeldOutScore

_ENOUGH_FOR_A_SECTION = 20


def pool(held_out: Sequence[HeldOutScore], machine: str, section: int) -> list[float]:
    """The section's own scores if there are enough, and otherwise all that the model has of its machine type."""
    of_machine = [clip for clip in held_out if clip.machine == machine]
    of_section = [clip for clip in of_machine if clip.section == section]
    return [clip.score for clip in (of_section if len(of_section) >= _ENOUGH_FOR_A_SECTION else of_machine)]


def calibrate(
    rule: ThresholdRule, held_out: Sequence[HeldOutScore], sections: Iterable[tuple[str, int]]
) -> tuple[Calibration, ...]:
    return tuple(
        Calibration(machine=machine, section=section, threshold=rule.fit(pool(held_out, machine, section)))
        for machine, section in sections
    )
