"""Fetching an edition's audio from Zenodo, and its ground truth from where the organisers publish it."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import requests

from dcase_asd.challenge.editions import PARTS, Edition, Part
from dcase_asd.challenge.names import evaluation_clip_names, group_stem
from dcase_asd.data.archives import release_of
from dcase_asd.data.dataset import choose_machines
from dcase_asd.data.transfer import RemoteFile, fetch_file, fetch_small, open_session
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import fingerprint, locked, write_atomically
from dcase_asd.support.progress import Progress

ZENODO_VARIABLE = "DCASE_ASD_ZENODO_URL"
GITHUB_VARIABLE = "DCASE_ASD_GITHUB_RAW_URL"


def download_edition(
    edition: Edition,
    machines: Sequence[str],
    into: Path,
    ground_truth_into: Path,
    progress: Progress,
    *,
    parts: Sequence[Part] = PARTS,
) -> None:
    """Leave the verified zips of `machines` (all, if none is named) in `into`. What is there needs no network."""
    if not edition.records:
        raise UserError(f"'{edition.name}' is no edition of the challenge, so there is nothing to download.")
    chosen = choose_machines(machines, sorted({machine for part in parts for machine in edition.sections[part]}))
    record_parts: tuple[Part, ...] = ("dev", "eval", "eval")
    wanted = {
        record.id: [edition.archive_name(record, machine) for machine in chosen if machine in edition.sections[part]]
        for record, part in zip(edition.records, record_parts, strict=True)
        if part in parts
    }
    with locked(into, f"the download of {edition.name}", progress), open_session(progress) as session:
        _download_records(session, wanted, into, progress)
        if "eval" in parts and not edition.sections["eval"].keys().isdisjoint(chosen):
            try:
                _download_ground_truth(session, edition, ground_truth_into, progress)
            except UserError as error:
                progress.note(f"The audio is complete, but the ground truth is not. {error}")


def _download_records(session: requests.Session, wanted: dict[int, list[str]], into: Path, progress: Progress) -> None:
    verified = [path.name for path in into.glob("[!.]*") if _is_verified(path)]
    remotes = []
    for record, names in wanted.items():
        if missing := [name for name in names if _newest_release(name, verified) is None]:
            remotes += _look_up(session, record, missing)
    if remotes:
        _check_space(remotes, into)
    for remote in remotes:
        fetch_file(session, remote, into, progress)
        write_atomically(*_stamp(into / remote.name))


def _look_up(session: requests.Session, record: int, names: Sequence[str]) -> list[RemoteFile]:
    """Ask the record for the size and checksum of each file, or of the corrected release that replaces it."""
    zenodo = _base_address(ZENODO_VARIABLE, "https://zenodo.org")
    url = f"{zenodo}/api/records/{record}"
    try:
        files = {
            file["key"]: RemoteFile(
                f"{zenodo}/records/{record}/files/{file['key']}?download=1",
                file["key"],
                int(file["size"]),
                file["checksum"].removeprefix("md5:"),
            )
            for file in json.loads(fetch_small(session, url))["files"]
        }
        found = {name: _newest_release(name, list(files)) for name in names}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{url} did not answer with a Zenodo record. If a proxy or a login page is in the way, "
            "fetch the archives by hand and pass their folder with --data."
        ) from error
    if absent := [name for name, release in found.items() if release is None]:
        raise UserError(
            f"{zenodo}/records/{record} has no {listing(absent)}. It has {listing(files) or 'no files'}. "
            "Fetch the archives by hand and pass their folder with --data."
        )
    return [files[release] for release in found.values() if release]


def _newest_release(name: str, choices: Sequence[str]) -> str | None:
    original, oldest = release_of(name)
    releases = [choice for choice in choices if release_of(choice)[0] == original and release_of(choice)[1] >= oldest]
    return max(releases, key=release_of, default=None)


def _check_space(remotes: Sequence[RemoteFile], into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    arrived = sum(path.stat().st_size for remote in remotes for path in into.glob(f"*{remote.name}*"))
    needed, free = sum(remote.size for remote in remotes) - arrived, shutil.disk_usage(into).free
    if needed > free:
        raise UserError(
            f"The download needs {needed / 1e9:.1f} GB, and {into} has {free / 1e9:.1f} GB free. "
            "Free some space, move the workspace with --workspace, or take fewer machine types with --machine."
        )


def _stamp(path: Path) -> tuple[Path, str]:
    """Where it is noted that a file had the right checksum, and the note for the file as it is now."""
    status = path.stat()
    return path.with_name(f".{path.name}.verified"), fingerprint(status.st_size, status.st_mtime_ns)


def _is_verified(path: Path) -> bool:
    stamp, expected = _stamp(path)
    return stamp.is_file() and stamp.read_text() == expected


def _download_ground_truth(session: requests.Session, edition: Edition, into: Path, progress: Progress) -> None:
    if record := edition.ground_truth_record:
        _download_records(session, {record.id: [record.archive]}, into, progress)
    github = _base_address(GITHUB_VARIABLE, "https://raw.githubusercontent.com")
    groups = {
        f"{folder}/ground_truth_{group_stem(edition, group)}.csv": group
        for folder in edition.ground_truth_folders
        for group in edition.groups("eval")
    }
    missing = [path for path in groups if not (into / path).exists()]
    contents = {}
    with progress.task("Downloading the ground truth", len(missing)) as task:
        for done, path in enumerate(missing):
            url = f"{github}/{edition.evaluator}/{edition.evaluator_commit}/{path}"
            contents[path] = fetch_small(session, url)
            # These files have no published checksum, but their clips are known.
            if not all(name.encode() in contents[path] for name in evaluation_clip_names(edition, groups[path])):
                raise UserError(f"{url} does not list the clips of {edition.name}. Pass a copy with --ground-truth.")
            task.update(done + 1)
    for path, content in contents.items():  # only now, so that a failure leaves no labels without their domains
        write_atomically(into / path, content)


def _base_address(variable: str, default: str) -> str:
    return (os.environ.get(variable) or default).rstrip("/")
