"""What an evaluation takes and gives. Every metric is a fraction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import stdev
from typing import NamedTuple

from dcase_asd.challenge.editions import Domain, Group, Part, Rules
from dcase_asd.challenge.metrics import Flags, Floats
from dcase_asd.challenge.published import Published
from dcase_asd.support.errors import UserError
from dcase_asd.workspace.run import Run

ERROR_RATE = 0.05
_SMALLEST_CLEAR_LEAD = 0.0005  # anything less is shown as 0.0 per cent


class NothingToEvaluate(UserError):
    """There are no scores, or no labels to judge them by."""


@dataclass(frozen=True, eq=False)
class LabelledScores:
    """One score file joined with the truth. The arrays are shaped (clips,), in the order of the sorted names."""

    group: Group
    names: list[str]
    anomalous: Flags
    domains: dict[Domain | None, Flags]  # which clips are of each domain; all are under None without domains
    scores: Floats
    decisions: Flags | None


class DomainResult(NamedTuple):
    """One domain of one section, as the official means count it. From 2022 on, both domains share one pAUC."""

    domain: Domain | None
    auc: float
    pauc: float
    precision: float | None = None  # these four are None without a decision file
    recall: float | None = None
    f1: float | None = None
    false_alarm_rate: float | None = None  # the share of its normal clips that were flagged


@dataclass(frozen=True)
class SectionResult:
    group: Group
    auc: float  # over all the file's clips
    pauc: float
    domains: tuple[DomainResult, ...]
    clips: LabelledScores = field(repr=False)


@dataclass(frozen=True)
class RunResult:
    """One seed of one system."""

    seed: int | None
    sections: tuple[SectionResult, ...] = field(repr=False)
    run: Run | None = field(default=None, repr=False)  # None for files from outside the workspace


@dataclass(frozen=True)
class Metrics:
    """The score, AUCs and pAUC are averaged by the edition's rule; the metrics of decisions arithmetically."""

    official_score: float
    auc: float
    auc_source: float | None
    auc_target: float | None
    pauc: float
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarm_rate: float | None
    false_alarm_rate_source: float | None
    false_alarm_rate_target: float | None
    recall_source: float | None
    recall_target: float | None


class Interval(NamedTuple):
    """A 95 % interval."""

    low: float
    high: float


class Lead(NamedTuple):
    """A system's score minus another's, on the same clips."""

    over: str
    difference: float
    interval: Interval
    p_value: float | None = None  # two-sided
    corrected_p_value: float | None = None  # for the number of systems that are set against the same one

    @property
    def significant(self) -> bool:
        """In either direction."""
        is_off_zero = self.interval.low >= _SMALLEST_CLEAR_LEAD or self.interval.high <= -_SMALLEST_CLEAR_LEAD
        return is_off_zero and (self.corrected_p_value or 0) < ERROR_RATE


class Draws(NamedTuple):
    """A system's score in each resample of the clips. The arrays are shaped (seeds, resamples)."""

    overall: Floats
    machines: dict[str, Floats]


@dataclass(frozen=True)
class SystemResult(Metrics):
    """One row of the leaderboard. With several seeds, each metric is the mean over them."""

    name: str
    clips: int
    machines: dict[str, Metrics] = field(repr=False)
    sections: dict[Group, Metrics] = field(repr=False)
    runs: tuple[RunResult, ...] = field(repr=False)
    seed_scores: tuple[float, ...]  # in the order of `runs`
    spread: float | None  # their standard deviation, if there are several
    machine_seed_scores: dict[str, tuple[float, ...]] = field(repr=False)
    missing: tuple[Group, ...]  # score files that the data calls for, and that this system lacks
    rank: int | None = None  # None if it was scored on other clips than the ranked systems
    mean_rank: float | None = None  # over machine types, where the edition ranks that way
    interval: Interval | None = None
    lead: Lead | None = None  # over the next row
    against: Lead | None = None  # over the system that was chosen for that
    cohort: int = field(default=0, repr=False)  # systems with the same number were scored on the same clips
    draws: Draws | None = field(default=None, repr=False, compare=False)

    @property
    def machine_spreads(self) -> dict[str, float | None]:
        return {machine: spread_of(scores) for machine, scores in self.machine_seed_scores.items()}

    @property
    def partial(self) -> bool:
        return bool(self.missing) or self.rank is None


@dataclass(frozen=True)
class TestSet:
    """The data that systems are evaluated on."""

    name: str  # the edition's year or years, or the name of the user's own recordings
    rules: Rules = field(repr=False)
    part: Part
    groups: tuple[Group, ...] = field(repr=False)  # every score file that a system should have
    labels_from: str  # a path, or a few words
    synthetic: bool = False


@dataclass(frozen=True)
class Leaderboard:
    test_set: TestSet
    systems: tuple[SystemResult, ...]  # best first, then those that are not ranked
    complete: bool  # whether the ranked systems were scored on all of an edition's official test clips
    published: tuple[Published, ...]  # other people's figures, given only where `complete`
    notes: tuple[str, ...]
    against: str | None = None  # the system that all others are set against

    def _repr_html_(self) -> str:
        from dcase_asd.evaluation.exports import as_html

        return as_html(self)


class Column(NamedTuple):
    """Of the main table: one test set, or the harmonic mean over several."""

    dataset: str | None  # None for a mean
    part: Part | None  # None for the mean over both parts

    def __str__(self) -> str:
        return " ".join(filter(None, (self.dataset or "All", self.part)))


class Cell(NamedTuple):
    score: float  # the mean over seeds
    spread: float | None = None
    seeds: int | None = None
    lead: Lead | None = None  # over the system that all are set against


class MainRow(NamedTuple):
    name: str
    cells: dict[Column, Cell]  # it lacks those where the system has not run


@dataclass(frozen=True)
class MainTable:
    """Systems by test sets, as a paper shows them."""

    columns: tuple[Column, ...]
    systems: tuple[MainRow, ...]  # best first
    published: tuple[MainRow, ...]  # other people's figures, given only for official test sets
    leaderboards: dict[Column, Leaderboard] = field(repr=False)
    notes: tuple[str, ...]
    against: str | None = None

    def _repr_html_(self) -> str:
        from dcase_asd.evaluation.exports import as_html

        return as_html(self)


Results = Leaderboard | MainTable


def spread_of(scores: Sequence[float]) -> float | None:
    return stdev(scores) if len(scores) > 1 else None
