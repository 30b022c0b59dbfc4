"""`prepare`: check the audio and record what there is."""

import re
from collections.abc import Sequence
from pathlib import Path

from dcase_asd.challenge.editions import PARTS, Part, edition_of
from dcase_asd.data.dataset import Dataset, choose_machines
from dcase_asd.data.own_layout import Role
from dcase_asd.data.scan import Source
from dcase_asd.errors import UserError
from dcase_asd.progress import SILENT, Progress
from dcase_asd.workspace import manifest
from dcase_asd.workspace.store import Workspace, WorkspaceLike


def prepare(
    year: int | str,
    data: str | Path | None = None,
    *,
    download: bool = False,
    parts: Sequence[Part] = PARTS,
    machines: Sequence[str] = (),
    test_normal: str | Path | None = None,
    test_faulty: str | Path | None = None,
    workspace: WorkspaceLike = None,
    progress: Progress = SILENT,
) -> Dataset:
    """Scan an edition's data or your own recordings, which are only read.

    :param year: an edition, or a name of your choice for your own recordings.
    :param parts: which of them `download` fetches.
    :param test_normal: like `test_faulty`, a folder of your own test clips that lies outside `data`'s layout.
    """
    name = _dataset_name(year)
    edition = edition_of(name) if name.isdecimal() else None
    store = Workspace(workspace)
    if download == (data is not None):
        raise UserError("Give either --data DIR, with audio that you have, or --download.")
    tests: dict[Role, str | Path | None] = {"test-normal": test_normal, "test-faulty": test_faulty}
    sources = [Source(Path(folder), role) for role, folder in tests.items() if folder]
    if sources and edition:
        raise UserError("--test-normal and --test-faulty are for your own recordings. Use --name in place of --year.")
    if data is not None:
        sources.insert(0, Source(Path(data)))
        _check_sources(sources, store)
    store.create()
    if download:
        from dcase_asd.data.download import download_edition

        edition, folder = edition_of(name), store.data_folder(name) / "downloads"
        chosen = choose_machines(machines, edition.machines) if machines else ()
        download_edition(edition, chosen, folder, store.ground_truth_folder(name), progress, parts=parts)
        sources, machines = [Source(folder)], ()  # earlier downloads stay part of the data set
    return manifest.prepare(store.data_folder(name), edition, sources, machines, progress)


def _dataset_name(year: int | str) -> str:
    name = str(year)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise UserError(
            f"'{name}' cannot name a data set. Use up to 60 letters, digits, dots, hyphens and underscores."
        )
    return name


def _check_sources(sources: Sequence[Source], store: Workspace) -> None:
    for source in sources:
        if not source.path.exists():
            raise UserError(f"{source.path} does not exist. Give a folder of audio or of the edition's zips.")
        if not source.path.is_dir() and (source.role or source.path.suffix.lower() != ".zip"):
            raise UserError(f"{source.path} is a file. Give the folder that holds the clips.")
        if source.path.resolve() == store.folder.resolve():
            raise UserError(f"{source.path} is also the workspace. Keep them apart with --workspace DIR.")
    if len({source.path.resolve() for source in sources}) < len(sources):
        raise UserError("--data, --test-normal and --test-faulty must be different folders.")
