"""`prepare`: check the audio and record what there is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from dcase_asd.challenge.edition_file import assumed_edition, read_edition
from dcase_asd.challenge.editions import PARTS, Edition, Part, edition_of, is_later_year
from dcase_asd.data.audio import AUDIO_SUFFIXES
from dcase_asd.data.dataset import Dataset, choose_machines
from dcase_asd.data.inspection import Source
from dcase_asd.data.own_layout import Role
from dcase_asd.data.scan import DataSpec
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import AnyPath, as_paths
from dcase_asd.support.options import takes
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace import manifest
from dcase_asd.workspace.store import Workspace, WorkspaceLike

Folders = AnyPath | Sequence[AnyPath] | None


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What the user says about the data, for `prepare` and `run`. Each role takes a folder or several."""

    edition: AnyPath | None = None  # a file with the edition's rules
    labels: AnyPath | None = None  # a table of labels for training clips
    segment: float | None = None  # the seconds into which long recordings are cut; 0 leaves them whole
    train: Folders = None
    test_normal: Folders = None
    test_faulty: Folders = None
    test: Folders = None
    ignore: Folders = None

    def folders_by_role(self) -> Iterator[tuple[Role, list[Path]]]:
        roles: dict[Role, Folders] = {
            "train": self.train,
            "test-normal": self.test_normal,
            "test-faulty": self.test_faulty,
            "test": self.test,
            "ignore": self.ignore,
        }
        for role, given in roles.items():
            if given:
                yield role, as_paths(given)


@dataclass(frozen=True)
class PrepareRequest(DataOptions):
    year: int | str
    data: Folders = None
    _: KW_ONLY
    download: bool = False
    part: Part | None = None
    machines: Sequence[str] = ()
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


@takes(PrepareRequest)
def prepare(request: PrepareRequest) -> Dataset:
    """Scan an edition's data or your own recordings, which are only read.

    :param year: an edition, or a name of your choice for your own recordings.
    :param data: a folder, a zip or one recording. An edition may have several folders or zips.
    :param part: "dev" or "eval", to `download` only that one.
    :param train: like `test_normal`, `test_faulty`, `test` and `ignore`, folders of your own recordings with that role.
    """
    name, store, progress = _dataset_name(request.year), Workspace(request.workspace), request.progress
    edition, machines = _edition(name, request.edition), request.machines
    if request.download == bool(request.data):
        raise UserError("Give either --data DIR, with audio that you have, or --download.")
    if request.part is not None and not (request.download and request.part in PARTS):
        raise UserError("--part goes with --download, and is dev or eval.")
    if edition and (roles := [role for role, _ in request.folders_by_role() if role != "ignore"]):
        raise UserError(f"--{roles[0]} is for your own recordings. Use --name in place of --year.")
    if request.segment is not None and (edition or not (request.segment == 0 or 0.5 <= request.segment <= 3600)):
        raise UserError("--segment is for your own recordings, and takes 0.5 to 3600 seconds, or 0 to cut nothing.")
    if request.data:
        first, *others = as_paths(request.data)
        if others and not edition:
            raise UserError(
                "Your own recordings take one --data. Add other folders with --train or the --test options."
            )
        sources = [*_sources(first, request), *map(Source, others)]
        _check_sources(sources, store)
    store.create()
    if request.download:
        from dcase_asd.data.download import download_edition

        if is_later_year(name):
            raise UserError(f"This release does not know where {name} is published. Download it, and pass --data DIR.")
        edition, folder = edition_of(name), store.data_folder(name) / "downloads"
        chosen = choose_machines(machines, edition.machines) if machines else ()
        parts = PARTS if request.part is None else (request.part,)
        download_edition(edition, chosen, folder, store.ground_truth_folder(name), progress, parts=parts)
        sources, machines = [Source(folder)], ()  # earlier downloads stay part of the data set
    spec = DataSpec(name, edition, sources, machines, Path(request.labels) if request.labels else None, request.segment)
    return manifest.prepare(store.data_folder(name), spec, progress)


def _edition(name: str, file: AnyPath | None) -> Edition | None:
    if file is not None:
        return read_edition(Path(file), name)
    if is_later_year(name):
        return assumed_edition(name)
    return edition_of(name) if name.isdecimal() else None


def _dataset_name(year: int | str) -> str:
    name = str(year)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise UserError(
            f"'{name}' cannot name a data set. Use up to 60 letters, digits, dots, hyphens and underscores."
        )
    return name


def _sources(data: Path, options: DataOptions) -> list[Source]:
    """The data's folder first. A role for that folder itself covers all subfolders that have no other."""
    sources, root = [Source(data)], data.resolve()
    for role, folders in options.folders_by_role():
        for number, folder in enumerate(folders, 1):
            if folder.resolve() == root and role == "train":
                sources[0] = Source(data, role)
            elif folder.is_dir() and folder.resolve().is_relative_to(root) and (role == "train" or len(folders) > 1):
                sources.append(Source(folder, role, folder.resolve().relative_to(root).as_posix()))
            else:
                sources.append(Source(folder, role, role if len(folders) == 1 else f"{role}-{number}"))
    return sources


def _check_sources(sources: Sequence[Source], store: Workspace) -> None:
    for source in sources:
        if not source.path.exists():
            raise UserError(f"{source.path} does not exist. Give a folder of audio or of the edition's zips.")
        is_readable = source.path.suffix.lower() in (*AUDIO_SUFFIXES, *(() if source.role else (".zip",)))
        if not (source.path.is_dir() or is_readable):
            raise UserError(f"{source.path} is a file, and not audio. Give the folder that holds the clips.")
        if source.path.resolve() == store.folder.resolve():
            raise UserError(f"{source.path} is also the workspace. Keep them apart with --workspace DIR.")
    if len({source.path.resolve() for source in sources}) < len(sources):
        raise UserError("A folder can have only one role, and the test clips need a folder other than --data.")
