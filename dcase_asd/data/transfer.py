"""Fetching over HTTP from servers that throttle, fail and hang up."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from dcase_asd.support.errors import UserError
from dcase_asd.support.progress import Progress, Task

MAX_SMALL_BYTES = 8 * 2**20

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**18
_BREAKS_WITHOUT_PROGRESS = 5


class RemoteFile(NamedTuple):
    url: str
    name: str
    size: int
    md5: str


def open_session(progress: Progress) -> requests.Session:
    """A session that repeats failed requests, after as long as `Retry-After` asks."""

    class AnnouncedRetry(Retry):
        def sleep(self, response: BaseHTTPResponse | None = None) -> None:
            if response is not None:
                seconds = self.get_retry_after(response) or self.get_backoff_time()
                progress.note(f"The server answered {response.status}. Trying again in {seconds:.0f} s.")
            super().sleep(response)

    # The pauses add up to more than the minute over which Zenodo counts requests.
    retry = AnnouncedRetry(
        total=6, connect=2, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
    )
    session = requests.Session()
    session.headers["User-Agent"] = f"dcase-asd/{version('dcase-asd')}"
    session.headers["Accept-Encoding"] = "identity"  # so that ranges count the file's own bytes
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def fetch_small(session: requests.Session, url: str) -> bytes:
    """A document of at most `MAX_SMALL_BYTES`."""
    content = bytearray()
    with _get(session, url) as response:
        try:
            for chunk in response.iter_content(_CHUNK_BYTES):
                content += chunk
                if len(content) > MAX_SMALL_BYTES:
                    raise UserError(f"{url} sends more than the limit of {MAX_SMALL_BYTES >> 20} MiB for a list.")
        except requests.RequestException as error:
            raise _unreachable(url, "the connection broke") from error
    return bytes(content)


def fetch_file(session: requests.Session, remote: RemoteFile, folder: Path, progress: Progress) -> None:
    """Give `folder` the file, carrying on from an earlier attempt. It gets its name only once its checksum is right."""
    path = folder / remote.name
    if path.exists() and _has_checksum(path, remote):
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Not `PARTIAL_SUFFIX`: such files are cleared after an interruption, and this one is to be resumed.
    unfinished = folder / f".{remote.name}.download"
    for _attempt in range(2):
        with progress.task(f"Downloading {remote.name}", remote.size) as task:
            _complete(session, remote, unfinished, task)
        if _has_checksum(unfinished, remote):
            unfinished.replace(path)
            return
        unfinished.unlink()
        progress.note(f"{remote.name} arrived with a wrong checksum, and was discarded.")
    raise UserError(
        f"{remote.url} arrived twice without the MD5 checksum that its record gives ({remote.md5}). "
        "A proxy may be changing it: try another network, or fetch it by hand and pass its folder with --data."
    )


def _complete(session: requests.Session, remote: RemoteFile, unfinished: Path, task: Task) -> None:
    unfinished.touch()
    furthest, breaks = 0, 0
    while (size := unfinished.stat().st_size) < remote.size:
        furthest, breaks = (size, 0) if size > furthest else (furthest, breaks + 1)
        if breaks > _BREAKS_WITHOUT_PROGRESS:
            raise _unreachable(remote.url, "the transfer keeps breaking off")
        with _get(session, remote.url, size) as response, unfinished.open("r+b") as stream:
            # A server may ignore the range and send the whole file.
            stream.seek(size if response.status_code == requests.codes.partial_content else 0)
            stream.truncate()
            try:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    stream.write(chunk)
                    task.update(stream.tell(), f"{stream.tell() / 1e6:,.0f} of {remote.size / 1e6:,.0f} MB")
                    if stream.tell() > remote.size:
                        break
            except requests.RequestException:
                continue
            stream.flush()
            os.fsync(stream.fileno())


def _get(session: requests.Session, url: str, start: int = 0) -> requests.Response:
    headers = {"Range": f"bytes={start}-"} if start else {}
    try:
        response = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        raise _unreachable(url, "no secure connection; behind a proxy, set REQUESTS_CA_BUNDLE") from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise _unreachable(url, "no connection") from error
    except requests.RequestException as error:
        raise _unreachable(url, str(error)) from error
    if not response.ok:
        response.close()
        raise _unreachable(url, f"the server answered {response.status_code} {response.reason}")
    return response


def _unreachable(url: str, cause: str) -> UserError:
    return UserError(f"Could not download {url}: {cause}. Run the same command again later; what has arrived is kept.")


def _has_checksum(path: Path, remote: RemoteFile) -> bool:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == remote.md5
