"""What each folder of stored embeddings held when it was last scanned."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dcase_asd.data.dataset import Clip, Dataset, StoredFile, is_present
from dcase_asd.data.embedding_folders import scan_embeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import fingerprint, write_atomically


def read_indexes(data_folder: Path) -> dict[str, dict[str, StoredFile]]:
    """By the folder as a recipe names it, and the clip's key."""
    indexes = filter(None, map(_read, sorted(data_folder.glob("embeddings/*.json"))))
    return {index["folder"]: {key: StoredFile(*row) for key, row in index["files"].items()} for index in indexes}


def refresh_index(data_folder: Path, dataset: Dataset, folder: str, needed: Sequence[Clip]) -> dict[str, StoredFile]:
    """A relative folder is looked for from the current directory, and else where it was last found."""
    path, known = data_folder / "embeddings" / f"{fingerprint(folder)}.json", dataset.embeddings.get(folder, {})
    places = [Path(folder).expanduser(), *([Path(index["place"])] if (index := _read(path)) else [])]
    place = next((place for place in places if place.is_dir() and is_present(place)), None)
    if place is None:
        if known:
            return known  # what is cached still serves
        raise UserError(f"features.folder: {folder} is not a folder with embeddings.")
    files = scan_embeddings(place, dataset, needed, known)
    if files != known:
        write_atomically(path, json.dumps({"folder": folder, "place": str(place.resolve()), "files": files}))
    return files


def _read(path: Path) -> dict[str, Any] | None:
    """A damaged index is made again by the next scan."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
