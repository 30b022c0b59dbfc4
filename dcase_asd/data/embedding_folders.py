"""Matching the files in a folder of embeddings with a data set's clips."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from dcase_asd.data.dataset import Clip, Dataset, EmbeddingShape, StoredFile
from dcase_asd.data.embedding_files import SUFFIX, inspect_embedding, is_embedding, misshapen, other_formats
from dcase_asd.data.embedding_trees import require_finished
from dcase_asd.data.layout import SPLIT_FOLDERS, SUPPLEMENTAL_FOLDER, walk
from dcase_asd.data.own_layout import clip_role, role_of
from dcase_asd.support.errors import UserError, bulleted, listing
from dcase_asd.support.files import entry_state


def embedding_path(clip: Clip, dataset: Dataset) -> str:
    """Where `embed` writes a clip's embedding. `prepare` reads such a tree back with the same names and roles."""
    stem = clip.name.rpartition(".")[0]
    if dataset.rules.has_official_names:
        domain = dataset.group_of(clip).domain
        folders = {"train": "train", "test": f"{domain}_test" if domain else "test"}
        return f"{clip.part}_data/{clip.machine}/{folders.get(clip.split, SUPPLEMENTAL_FOLDER)}/{stem}{SUFFIX}"
    stem = stem if clip.name.endswith(".wav") else clip.name  # a.wav and a.flac may be different clips
    folders_of_name, role = stem.split("/")[:-1], clip_role(clip)
    if role_of(folders_of_name) == role:
        return f"{stem}{SUFFIX}"
    section = f"{clip.machine}/id_{clip.section:02d}/" if clip.machine != dataset.name else ""
    return f"{section}{role.replace('-', '/')}/{stem.replace('/', '_')}{SUFFIX}"


def scan_embeddings(
    folder: Path, dataset: Dataset, needed: Sequence[Clip], known: Mapping[str, StoredFile]
) -> dict[str, StoredFile]:
    """The file of each clip that has one, by the clip's key. Every needed clip must have a usable one."""
    root = folder.resolve()
    by_stem: dict[str, list[os.DirEntry[str]]] = defaultdict(list)
    entries = dict(walk(root, None))
    for entry in entries.values():
        if is_embedding(entry.name):
            by_stem[_stem(entry.name)].append(entry)
    if not by_stem:
        raise UserError(f"{folder} has no .npy files.{other_formats(entries)}")
    require_finished(entry.path for own in by_stem.values() for entry in own)
    found: dict[str, StoredFile] = {}
    faults: dict[str, str] = {}
    for clip in (*dataset.clips, *dataset.supplemental):
        try:
            found[clip.key] = _inspected(_match(clip, dataset, by_stem, root), known.get(clip.key))
        except UserError as error:
            faults[clip.key] = str(error)
    uses = Counter(file.path for file in found.values())
    for key, file in list(found.items()):
        if uses[file.path] > 1:
            faults[key] = (
                f"{found.pop(key).path}: several clips have this name. Sort the files into folders as the audio is."
            )
    messages = [faults[clip.key] for clip in needed if clip.key in faults]
    for machine in {clip.machine for clip in needed}:
        files = (found.get(clip.key) for clip in needed if clip.machine == machine)
        messages += misshapen({file.path: EmbeddingShape(file.rows, file.size) for file in files if file})
    if messages:
        raise UserError(bulleted(f"Some embeddings in {folder} cannot be used:", dict.fromkeys(messages), 12))
    return found


def _stem(name: str) -> str:
    """The same for NAME.wav, NAME.npy and NAME.wav.npy."""
    return re.sub(r"(\.(wav|flac|mp3|m4a|mp4))?(\.npy)?$", "", name.rpartition("/")[2].lower(), count=1)


def _match(clip: Clip, dataset: Dataset, by_stem: Mapping[str, list[os.DirEntry[str]]], root: Path) -> os.DirEntry[str]:
    usual = embedding_path(clip, dataset)
    candidates = [entry for stem in {_stem(usual), _stem(clip.name)} for entry in by_stem.get(stem, ())]
    exact = [entry for entry in candidates if entry.path == f"{root}/{usual}"]
    fitting = exact or [entry for entry in candidates if _fits(entry.path, clip, dataset)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UserError(f"{clip.key}: several files fit, {listing((entry.path for entry in fitting), 3)}. Keep one.")
    raise UserError(f"{usual} is missing.")


def _fits(path: str, clip: Clip, dataset: Dataset) -> bool:
    """Whether none of the file's nearest folders belongs to other clips."""
    folders = path.lower().split(os.sep)[-4:-1]
    if not dataset.rules.has_official_names:
        own = clip.name.lower().split("/")[:-1]
        return folders[len(folders) - len(own[-3:]) :] == own[-3:] if own else role_of(folders[-1:]) in (None, "train")
    machines = {machine.lower() for machine in dataset.rules.machines}
    machine = next((folder for folder in reversed(folders) if folder in machines), clip.machine.lower())
    return machine == clip.machine.lower() and SPLIT_FOLDERS.get(folders[-1], clip.split) == clip.split


def _inspected(entry: os.DirEntry[str], known: StoredFile | None) -> StoredFile:
    stat = entry_state(entry)
    if known and (known.path, known.stat) == (entry.path, stat):
        return known
    shape, digest = inspect_embedding(Path(entry.path))
    return StoredFile(entry.path, digest, stat, *shape)
