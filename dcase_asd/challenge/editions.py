"""The rules of a data set: one of the challenge's editions, or a user's own recordings."""

from collections.abc import Iterable, Mapping
from typing import Annotated, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import Field, model_validator

from dcase_asd.support.errors import UserError, listing, unknown
from dcase_asd.support.yaml_files import Schema

Part = Literal["dev", "eval"]
Domain = Literal["source", "target"]
PARTS: tuple[Part, ...] = ("dev", "eval")
DOMAINS: tuple[Domain, ...] = ("source", "target")

MachineName = Annotated[str, Field(pattern=r"^[\w.][\w.-]*$")]  # it becomes part of file names
SectionNumbers = Annotated[tuple[Annotated[int, Field(ge=0, le=99)], ...], Field(min_length=1)]


class InSection(Protocol):
    @property
    def machine(self) -> str: ...
    @property
    def section(self) -> int: ...


class Section(NamedTuple):
    """One section of one machine type. The 2020 edition calls it a machine ID."""

    machine: str
    number: int

    @classmethod
    def of(cls, item: InSection) -> "Section":
        return cls(item.machine, item.section)


def rows_by_section(items: Iterable[InSection]) -> dict[Section, list[int]]:
    rows: dict[Section, list[int]] = {}
    for row, item in enumerate(items):
        rows.setdefault(Section(item.machine, item.section), []).append(row)
    return rows


class Group(NamedTuple):
    """The test clips that share one score file. It is also all that a detector may know of a clip besides its sound."""

    machine: str
    section: int
    domain: Domain | None = None  # only where the edition tells it


class ClipCount(Schema):
    machine: str
    section: int
    domain: Domain | None = None
    clips: int = Field(ge=1, le=100_000)


class Record(NamedTuple):
    """A Zenodo record with one archive per machine type."""

    id: int
    archive: str  # with {machine} in place of the machine type


class Rules(Schema):
    """What holds for all clips of a data set. The rules are stored with it, and with its models."""

    # The policies. Each kind of data set states them once, and other code asks for the one that it needs.
    has_official_names: ClassVar[bool]  # a clip's name and folders are the challenge's, and tell what it is
    is_editable: ClassVar[bool]  # the user chooses the clips, and so can remove copies and hidden faults
    follows_in_time: ClassVar[bool]  # test clips come from later recordings, and not from those of the training clips
    decides_every_clip: ClassVar[bool]  # even one that the model cannot judge
    hears_all: ClassVar[bool]  # a recipe may use every channel and the whole band; an edition has rules for both
    exports_models: ClassVar[bool]  # models are made to be taken elsewhere, so each threshold gets a whole file

    name: str
    origin: str
    sections: dict[Part, dict[MachineName, SectionNumbers]]  # by part and machine type
    # Whether there is a target domain, and whether a test clip's name tells its domain. It also fixes the metric.
    domains: Literal["none", "known", "hidden"] = "hidden"
    section_word: Literal["id", "section"] = "section"
    ranking: Literal["mean-rank", "harmonic-mean"] = "harmonic-mean"
    channels: int = Field(1, ge=1)

    @model_validator(mode="after")
    def _each_section_is_in_one_part(self) -> Self:
        if self.sections.keys() != set(PARTS):
            raise ValueError("sections needs both dev and eval; write eval: {} for a part that has not appeared yet")
        development, evaluation = (set(self.groups(part)) for part in PARTS)
        if both := sorted({group.machine for group in development & evaluation}):
            raise ValueError(f"{listing(both)} has the same section in dev and in eval")
        return self

    @property
    def is_official(self) -> bool:
        """Whether the rules are known to be the organisers'."""
        return self.origin == "organisers"

    @property
    def is_provisional(self) -> bool:
        """Whether they are those of an edition that is still running, which the user may correct."""
        return self.origin in ("assumed", "user")

    @property
    def machines(self) -> list[str]:
        return sorted({machine for part in self.sections.values() for machine in part})

    def section_name(self, section: Section) -> str:
        return f"{section.machine} {self.section_word} {section.number:02d}"

    def part_of(self, machine: str, section: int) -> Part | None:
        return next((part for part, machines in self.sections.items() if section in machines.get(machine, ())), None)

    def group(self, machine: str, section: int, domain: Domain | None) -> Group:
        """Drops the domain unless this edition lets a detector know it."""
        return Group(machine, section, domain if self.domains == "known" else None)

    def groups(self, part: Part) -> list[Group]:
        """Every score file of a complete part."""
        domains = DOMAINS if self.domains == "known" else (None,)
        return [
            Group(machine, section, domain)
            for machine, sections in self.sections[part].items()
            for domain in domains
            for section in sections
        ]


class OwnRules(Rules):
    """For a user's own recordings: a development part without domains, and nothing to submit."""

    has_official_names = False
    is_editable = True
    follows_in_time = True
    decides_every_clip = False
    hears_all = True
    exports_models = True

    origin: Literal["own"] = "own"
    domains: Literal["none"] = "none"

    @classmethod
    def of(cls, name: str, sections: Iterable[Section]) -> Self:
        numbers: dict[str, tuple[int, ...]] = {}
        for section in sorted(set(sections)):
            numbers[section.machine] = (*numbers.get(section.machine, ()), section.number)
        return cls(name=name, sections={"dev": numbers, "eval": {}})


class Edition(Rules):
    """One year of the challenge."""

    has_official_names = True
    is_editable = False
    follows_in_time = False
    decides_every_clip = True
    hears_all = False
    exports_models = False

    # Where the rules come from. "assumed": from the data and the latest known year. "user": from an edition file.
    origin: Literal["organisers", "assumed", "user"] = "organisers"
    submits_decisions: bool = True
    counts_stray_files: bool = False  # the evaluator takes every file that is named like a score file
    test_suffix_verified: bool = True  # False where it is not known whether file names had to end in `_test`
    # Development, additional training and evaluation data.
    records: tuple[Record, ...] = ()
    replaced_archives: dict[str, str] = Field(default_factory=dict)
    ground_truth_record: Record | None = None
    evaluator: str = ""  # the GitHub repository, which holds the ground truth from 2021 on
    evaluator_commit: str = ""
    # The evaluator's folders that can be trusted: 2022's attributes name the wrong clips for the toy machines.
    ground_truth_folders: tuple[str, ...] = ("ground_truth_data", "ground_truth_domain", "ground_truth_attributes")
    evaluation_counts: tuple[ClipCount, ...] = ()  # where a group has not 200 clips
    numbered_from_one: tuple[str, ...] = ()  # machine types whose evaluation clips start at 0001
    extra_description_keys: tuple[str, ...] = ()  # of meta.yaml's system.description, beyond those of every year
    extra_complexity_keys: tuple[str, ...] = ()
    result_keys: tuple[str, ...] = ("auc_source", "auc_target", "pauc")  # of meta.yaml's results, per machine type
    meta_verified: bool = True  # False where no real meta.yaml of the year was seen, so its keys are no hard check

    def archive_name(self, record: Record, machine: str) -> str:
        name = record.archive.format(machine=machine)
        return self.replaced_archives.get(name, name)


StoredRules = Annotated[Edition | OwnRules, Field(discriminator="origin")]


def _each(machines: str, *sections: int) -> dict[str, tuple[int, ...]]:
    return dict.fromkeys(machines.split(), sections)


def _records(dev: int, additional: int, evaluation: int, dev_archive: str = "dev_{machine}.zip") -> tuple[Record, ...]:
    return (
        Record(dev, dev_archive),
        Record(additional, "eval_data_{machine}_train.zip"),
        Record(evaluation, "eval_data_{machine}_test.zip"),
    )


def _counts(machine: str, domain: Domain | None, by_section: Mapping[int, int]) -> tuple[ClipCount, ...]:
    return tuple(ClipCount(machine=machine, section=number, domain=domain, clips=n) for number, n in by_section.items())


_MIMII = "fan pump slider valve"
_MACHINES_2021 = "ToyCar ToyTrain fan gearbox pump slider valve"
_MACHINES_2022 = "ToyCar ToyTrain bearing fan gearbox slider valve"
_SHIFT_KEYS = ("domain_adaptation_method", "domain_generalization_method", "attribute_usage")

_TABLE = (
    Edition(
        name="2020",
        sections={
            "dev": _each(_MIMII, 0, 2, 4, 6) | _each("ToyCar", 1, 2, 3, 4) | _each("ToyConveyor", 1, 2, 3),
            "eval": _each(_MIMII, 1, 3, 5) | _each("ToyCar", 5, 6, 7) | _each("ToyConveyor", 4, 5, 6),
        },
        domains="none",
        section_word="id",
        ranking="mean-rank",
        submits_decisions=False,
        counts_stray_files=True,
        records=(
            Record(3678171, "dev_data_{machine}.zip"),
            Record(3727685, "eval_data_train_{machine}.zip"),
            Record(3841772, "eval_data_test_{machine}.zip"),
        ),
        ground_truth_record=Record(3951620, "eval_data_list.csv"),
        evaluator="y-kawagu/dcase2020_task2_evaluator",
        evaluator_commit="3e5464fe3091cc647015a84475eb89c3232459b6",
        ground_truth_folders=(),
        evaluation_counts=_counts("fan", None, {1: 426, 3: 458, 5: 458})
        + _counts("pump", None, {1: 216, 3: 213, 5: 348})
        + _counts("slider", None, {1: 278, 3: 278, 5: 278})
        + _counts("valve", None, {1: 220, 3: 220, 5: 500})
        + _counts("ToyCar", None, {5: 515, 6: 515, 7: 515})
        + _counts("ToyConveyor", None, {4: 555, 5: 555, 6: 555}),
        result_keys=("averaged_auc", "averaged_pauc"),
    ),
    Edition(
        name="2021",
        sections={"dev": _each(_MACHINES_2021, 0, 1, 2), "eval": _each(_MACHINES_2021, 3, 4, 5)},
        domains="known",
        records=_records(4562016, 4660992, 4884786, "dev_data_{machine}.zip"),
        evaluator="y-kawagu/dcase2021_task2_evaluator",
        evaluator_commit="178746837e5ffe46f8c8bfc6498e7d538b25bc41",
        ground_truth_folders=("ground_truth_data",),
        evaluation_counts=_counts("gearbox", "source", {3: 234, 4: 252, 5: 210})
        + _counts("gearbox", "target", {3: 286, 4: 234, 5: 212})
        + _counts("slider", "source", {5: 204})
        + _counts("slider", "target", {5: 203}),
        extra_description_keys=("domain_adaptation_method",),
        result_keys=("harmonic_mean_auc", "harmonic_mean_pauc"),
    ),
    Edition(
        name="2022",
        sections={"dev": _each(_MACHINES_2022, 0, 1, 2), "eval": _each(_MACHINES_2022, 3, 4, 5)},
        records=_records(6355122, 6462969, 6586456),
        test_suffix_verified=False,
        evaluator="Kota-Dohi/dcase2022_evaluator",
        evaluator_commit="de8719b7d35280ff3a39487c9d1003413eef7818",
        ground_truth_folders=("ground_truth_data", "ground_truth_domain"),
        extra_description_keys=_SHIFT_KEYS,
        result_keys=("harmonic_mean_auc_source", "harmonic_mean_auc_target", "harmonic_mean_pauc"),
    ),
    Edition(
        name="2023",
        sections={
            "dev": _each(_MACHINES_2022, 0),
            "eval": _each("ToyDrone ToyNscale ToyTank Vacuum bandsaw grinder shaker", 0),
        },
        records=_records(7882613, 7830345, 7860847),
        test_suffix_verified=False,
        evaluator="nttcslab/dcase2023_task2_evaluator",
        evaluator_commit="3aa8a9fe09a9a55d9dccb74fd4f17ba9791fb5ea",
        extra_description_keys=_SHIFT_KEYS,
        meta_verified=False,
    ),
    Edition(
        name="2024",
        sections={
            "dev": _each(_MACHINES_2022, 0),
            "eval": _each(
                "3DPrinter AirCompressor BrushlessMotor HairDryer HoveringDrone RoboticArm Scanner ToothBrush"
                " ToyCircuit",
                0,
            ),
        },
        records=_records(10902294, 11259435, 11363076),
        replaced_archives={
            "eval_data_3DPrinter_train.zip": "eval_data_3DPrinter_train_r2.zip",
            "eval_data_RoboticArm_train.zip": "eval_data_RoboticArm_train_r2.zip",
        },
        evaluator="nttcslab/dcase2024_task2_evaluator",
        evaluator_commit="b5d17f63769bf4372a5412a7ede1f814c9590047",
        numbered_from_one=("3DPrinter", "AirCompressor", "Scanner"),
        extra_description_keys=_SHIFT_KEYS,
    ),
    Edition(
        name="2025",
        sections={
            "dev": _each(_MACHINES_2022, 0),
            "eval": _each("AutoTrash BandSealer CoffeeGrinder HomeCamera Polisher ScrewFeeder ToyPet ToyRCCar", 0),
        },
        records=_records(15097779, 15392814, 15519362),
        evaluator="nttcslab/dcase2025_task2_evaluator",
        evaluator_commit="f903124a40a4cdb3faf2b2d6fa69c6a9f1794192",
        extra_description_keys=_SHIFT_KEYS,
        extra_complexity_keys=("MACS",),
    ),
    Edition(
        name="2026",
        sections={
            "dev": _each("ToyCar ToyCarEmu bearingEmu fan gearboxEmu sliderEmu valveEmu", 0),
            "eval": _each("BlowerDustCollector Sander SewingMachine ToothBrush ToyDrone", 0),
        },
        channels=2,
        records=_records(19336329, 20151556, 20437238),
        replaced_archives={"dev_ToyCar.zip": "dev_ToyCar_r2.zip"},
        evaluator="nttcslab/dcase2026_task2_evaluator",
        evaluator_commit="f6a94a2b5e614a9626c9d1ccff6df0705e6aaa75",
        extra_description_keys=_SHIFT_KEYS,
    ),
)

EDITIONS = {edition.name: edition for edition in _TABLE}

KNOWN_MACHINES = sorted({machine for edition in _TABLE for machine in edition.machines})


def is_later_year(name: str) -> bool:
    """Whether the name is the year of an edition that this release does not know yet."""
    return name.isdecimal() and name.isascii() and int(_TABLE[-1].name) < int(name) < 2100


def edition_of(year: int | str) -> Edition:
    if str(year) not in EDITIONS:
        raise UserError(unknown("edition", str(year), EDITIONS))
    return EDITIONS[str(year)]
