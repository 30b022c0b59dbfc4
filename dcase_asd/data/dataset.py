"""A prepared data set: its clips, and what is known of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dcase_asd.challenge.editions import PARTS, Domain, Group, Part, Rules, Section
from dcase_asd.challenge.names import Split
from dcase_asd.support.errors import UserError, unknown
from dcase_asd.support.files import fingerprint

if TYPE_CHECKING:
    from dcase_asd.data.samples import Sound

SAMPLE_RATE = 16_000  # of every edition; other audio is resampled to it


class Segment(NamedTuple):
    """A stretch of one recording. Features and embeddings are computed and stored for each segment."""

    file: Path
    recording: str = ""  # the digest of the file's content; only stored results need it
    start: int = 0  # in the file's own samples
    stop: int | None = None  # None is the end of the file
    embeddings: "Mapping[str, Segment] | None" = None  # its stored embeddings, by the folder that a recipe names
    sound: "Sound | None" = None  # if it has been decoded already
    rate: int | None = None  # of the file, if that is known

    @property
    def key(self) -> str:
        """The same for the same sound, wherever its file lies."""
        return self.recording if self.stop is None else f"{self.recording}:{self.start}:{self.stop}"


class AudioFormat(NamedTuple):
    rate: int
    channels: int
    samples: int


class EmbeddingShape(NamedTuple):
    rows: int
    size: int


class Clip(NamedTuple):
    """A segment with its place in a data set. In the challenge's data it is a whole file."""

    source: int  # which of the data set's folders holds it
    path: str  # below that folder, with forward slashes
    name: str  # its row's name in a score file
    machine: str
    section: int
    part: Part
    split: Split
    domain: Domain | None
    anomalous: bool | None  # None where the name hides the label
    attributes: str
    format: AudioFormat | EmbeddingShape  # of the whole file
    digest: str  # of the file's content
    stat: str  # size and times; while they are unchanged the file is not read again
    label: str = ""  # of a training clip, from an attribute file or a system's table. It replaces the attributes
    start: int = 0  # as in `Segment`
    stop: int | None = None

    @property
    def audio(self) -> AudioFormat:
        assert isinstance(self.format, AudioFormat), "a stored embedding has no sound"
        return self.format

    @property
    def seconds(self) -> float:
        return ((self.stop or self.audio.samples) - self.start) / self.audio.rate

    @property
    def key(self) -> str:
        return f"{self.machine}/{self.split}/{self.name}"


class Inputs(NamedTuple):
    """What a recipe reads besides the training and test clips' own files."""

    folders: tuple[str, ...] = ()  # of stored embeddings
    labels: bool = False
    supplemental: bool = False

    @classmethod
    def joined(cls, several: Iterable["Inputs"]) -> "Inputs":
        folders, labels, supplemental = zip(*several, strict=True)
        return cls(tuple(sorted({folder for own in folders for folder in own})), any(labels), any(supplemental))


class StoredFile(NamedTuple):
    """One clip's file in a folder of embeddings."""

    path: str  # absolute
    digest: str
    stat: str
    rows: int
    size: int


class Scope(NamedTuple):
    """The training clips of one model: those of all machine types, of one type, or of one section."""

    machine: str | None = None
    section: int | None = None
    only_for: str | None = None  # the model learns from all machine types, with the settings of this one
    part: Part | None = None  # it learns from this part alone, so that the arrival of the other leaves it as it is

    def holds(self, clip: Clip) -> bool:
        return (
            self.machine in (None, clip.machine)
            and self.section in (None, clip.section)
            and self.part in (None, clip.part)
        )

    @property
    def name(self) -> str:
        section = None if self.section is None else f"section_{self.section:02d}"
        only_for = self.only_for and f"for_{self.only_for}"
        return "_".join(filter(None, (self.machine or "all-machines", section, only_for, self.part)))

    @property
    def width(self) -> int:
        """Smaller for a model that serves fewer sections."""
        return sum(field is None for field in (self.machine, self.section, self.only_for))


@dataclass(frozen=True)
class Dataset:
    rules: Rules
    folders: tuple[Path, ...]
    clips: tuple[Clip, ...]  # sorted by machine type, section, split and name
    synthetic: bool = False
    left_out: Mapping[str, int] = field(default_factory=dict)  # how many files the scan passed over, by reason
    supplemental: tuple[Clip, ...] = ()  # clean machine sound and noise, which only some recipes use
    embeddings: dict[str, dict[str, StoredFile]] = field(default_factory=dict)  # by folder and the clip's key
    segment_seconds: float | None = None  # as the user gave it
    label_file: Path | None = None  # for new systems that name none
    _unlabelled: tuple[Clip, ...] | None = None  # the clips before `with_labels`

    @property
    def name(self) -> str:
        """An edition's year, or the user's name for their own recordings."""
        return self.rules.name

    @property
    def has_audio(self) -> bool:
        """False where stored embeddings stand in for it."""
        return isinstance(self.clips[0].format, AudioFormat)

    def with_labels(self, labels: Mapping[str, str]) -> "Dataset":
        """As one system sees it. The labels are by the clips' keys, and replace those of another system."""
        plain = self._unlabelled or self.clips
        if labels:
            return replace(self, clips=tuple(labelled(plain, labels)), _unlabelled=plain)
        return replace(self, clips=plain, _unlabelled=None) if self._unlabelled else self

    @cached_property
    def sections(self) -> list[Section]:
        return sorted({Section(clip.machine, clip.section) for clip in self.clips})

    @cached_property
    def machines(self) -> list[str]:
        return sorted({clip.machine for clip in self.clips})

    def choose_machines(self, names: Sequence[str]) -> list[str]:
        """The named machine types in their proper case, or all of them if none is named."""
        return choose_machines(names, self.machines)

    def file(self, clip: Clip) -> Path:
        return self.folders[clip.source] / clip.path

    def segment(self, clip: Clip) -> Segment:
        found = {folder: files[clip.key] for folder, files in self.embeddings.items() if clip.key in files}
        stored = {folder: Segment(Path(file.path), file.digest) for folder, file in found.items()}
        rate = clip.format.rate if isinstance(clip.format, AudioFormat) else None
        return Segment(self.file(clip), clip.digest, clip.start, clip.stop, stored, rate=rate)

    def fingerprint(self, clips: Sequence[Clip], inputs: Inputs) -> str:
        """Changes when a clip is added, removed, renamed or altered, but not when the data is moved."""
        own = fingerprint([(clip.machine, clip.section, clip.name, clip.digest) for clip in clips])
        others: list[object] = [
            [file.digest if (file := self.embeddings.get(folder, {}).get(clip.key)) else None for clip in clips]
            for folder in inputs.folders
        ]
        if inputs.labels and any(clip.label for clip in clips):
            others.append([clip.label for clip in clips])
        if self.rules.is_provisional:  # a user may correct these two
            others.append([self.rules.channels, self.rules.domains])
        return fingerprint(own, others) if others else own

    def training_fingerprint(self, scope: Scope, inputs: Inputs) -> str:
        if (scope, inputs) not in self._fingerprints:
            extra = [clip for clip in self.supplemental if scope.holds(clip)] if inputs.supplemental else []
            self._fingerprints[scope, inputs] = self.fingerprint([*self.training_clips(scope), *extra], inputs)
        return self._fingerprints[scope, inputs]

    def test_fingerprint(self, part: Part, group: Group, inputs: Inputs) -> str:
        if (part, group, inputs) not in self._fingerprints:
            self._fingerprints[part, group, inputs] = self.fingerprint(self.test_clips(part)[group], inputs)
        return self._fingerprints[part, group, inputs]

    def require_files(self) -> None:
        for folder in self.folders:
            if not is_present(folder):
                raise UserError(
                    f"The audio is no longer in {folder}. If you moved it, run: "
                    f"dcase-asd prepare --year {self.name} --data NEW_PLACE. Models and scores are kept."
                )

    def group_of(self, clip: Clip) -> Group:
        return self.rules.group(clip.machine, clip.section, clip.domain)

    def training_clips(self, scope: Scope) -> list[Clip]:
        near = self._clips_by_machine.get(scope.machine, ()) if scope.machine else self.clips
        return [clip for clip in near if clip.split == "train" and scope.holds(clip)]

    def supplemental_clips(self, scope: Scope, kind: Split) -> list[Clip]:
        return [clip for clip in self.supplemental if clip.split == kind and scope.holds(clip)]

    def test_clips(self, part: Part) -> dict[Group, list[Clip]]:
        return self._test_clips.get(part, {})

    def score_files(self) -> list[tuple[Part, Group]]:
        return [(part, group) for part in PARTS for group in self.test_clips(part)]

    @cached_property
    def _fingerprints(self) -> dict[object, str]:
        """Every run asks for the same few."""
        return {}

    @cached_property
    def _clips_by_machine(self) -> dict[str, list[Clip]]:
        machines: dict[str, list[Clip]] = {}
        for clip in self.clips:
            machines.setdefault(clip.machine, []).append(clip)
        return machines

    @cached_property
    def _test_clips(self) -> dict[Part, dict[Group, list[Clip]]]:
        parts: dict[Part, dict[Group, list[Clip]]] = {}
        for clip in self.clips:
            if clip.split == "test":
                parts.setdefault(clip.part, {}).setdefault(self.group_of(clip), []).append(clip)
        return parts


def labelled(clips: Iterable[Clip], labels: Mapping[str, str]) -> list[Clip]:
    return [clip._replace(label=labels[clip.key]) if clip.key in labels else clip for clip in clips]


def is_present(path: Path) -> bool:
    """False for data that was moved, and for the empty folder of a share that is not mounted."""
    try:
        return any(path.iterdir()) if path.is_dir() else path.exists()
    except OSError:
        return False


def choose_machines(names: Sequence[str], choices: Sequence[str]) -> list[str]:
    by_lower_case = {machine.lower(): machine for machine in choices}
    for name in names:
        if name.lower() not in by_lower_case:
            raise UserError(unknown("machine type", name, choices))
    return sorted({by_lower_case[name.lower()] for name in names}) or list(choices)
