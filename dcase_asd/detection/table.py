"""The table of scores."""

from typing import Self

from dcase_asd.challenge.editions import Domain
from dcase_asd.data.dataset import Clip
from dcase_asd.support.yaml_files import Schema


class HeldOutScore(Schema):
    """The score of a normal training clip under a model that was not fitted on it."""

    machine: str
    section: int
    name: str
    domain: Domain | None
    recording: str | None  # the digest of its file; None in models of format 1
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
