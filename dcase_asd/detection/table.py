"""The table of scores: all that passes from a detector, a fusion or outside files to what follows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from dcase_asd.challenge.editions import Domain, Group, Section
from dcase_asd.data.dataset import Clip
from dcase_asd.monitoring.usual_sound import Level
from dcase_asd.support.yaml_files import Schema

_ENOUGH_FOR_A_SECTION = 20


class Row(NamedTuple):
    """A test clip's score, and what the clip's own sound says about how to read it."""

    score: float
    domain: Domain | None = None  # the given one, or else the one that it sounds like
    no_verdict: str | None = None  # why its score says nothing about a fault
    unheard: str | None = None  # why one channel or band was left out. The rest can find a fault, but not rule one out
    channel: int = 0  # that sounds least normal
    levels: tuple[Level, ...] = ()  # of each channel that can be judged


Rows = Mapping[str, Row]  # of one score file, by the clips' names


class HeldOutScore(Schema):
    """The score of a normal training clip under a model that was not fitted on it."""

    machine: str
    section: int
    name: str
    domain: Domain | None
    recording: str | None  # the digest of its file, if that is known
    score: float
    for_target_only: bool = False  # held out beyond the usual share, for the target domain's threshold

    @classmethod
    def of(cls, clip: Clip, score: float, for_target_only: bool = False) -> Self:
        return cls(
            machine=clip.machine,
            section=clip.section,
            name=clip.name,
            domain=clip.domain,
            recording=clip.digest,
            score=score,
            for_target_only=for_target_only,
        )


class ScoreTable(NamedTuple):
    test: Mapping[Group, Rows]
    held_out: Mapping[Section, Sequence[HeldOutScore]]  # all those of the model that scores the section


def normal_scores(held_out: Sequence[HeldOutScore], section: Section) -> list[float]:
    """Held-out scores in the training clips' own mix of domains."""
    return scores_of_section([clip for clip in held_out if not clip.for_target_only], section)


def scores_of_section(
    held_out: Sequence[HeldOutScore], section: Section, enough: int = _ENOUGH_FOR_A_SECTION
) -> list[float]:
    """The held-out scores of one section, or of its machine type if the section has too few."""
    of_machine = [clip for clip in held_out if clip.machine == section.machine]
    of_section = [clip for clip in of_machine if clip.section == section.number]
    return [clip.score for clip in (of_section if len(of_section) >= enough else of_machine)]
