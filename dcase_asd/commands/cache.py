"""`cache`: see what the workspace's cache holds, and free it."""

from collections.abc import Sequence
from typing import NamedTuple

from dcase_asd.support.errors import UserError, unknown
from dcase_asd.support.options import checks_arguments
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.cache import KINDS, CacheEntry
from dcase_asd.workspace.store import Workspace, WorkspaceLike

ID_LENGTH = 8


class CacheContents(NamedTuple):
    entries: list[CacheEntry]
    freed_bytes: int


@checks_arguments
def cache(*, free: Sequence[str] = (), workspace: WorkspaceLike = None, progress: Progress = SILENT) -> CacheContents:
    """List the cache, after freeing a part of it. Models, scores and decisions are never touched.

    :param free: "features", "embeddings", "networks", "all", an entry's key or its ID, or "unused" for the features
        and embeddings of clips that no prepared data set has any more.
    """
    store = Workspace(workspace)
    cached = store.cache(progress)
    before = cached.entries()
    free = [name.strip() for names in free for name in names.split(",")]
    choices = ["unused", *KINDS, "all", *(entry.key[:ID_LENGTH] for entry in before)]
    for name in free:
        if name not in (*choices, *(entry.key for entry in before)):
            raise UserError(unknown("part of the cache", name, choices))
    datasets = [store.dataset(name) for name in store.dataset_names()] if "unused" in free else []
    in_use = {clip.digest for dataset in datasets for clip in (*dataset.clips, *dataset.supplemental)}
    in_use |= {file.digest for one in datasets for files in one.embeddings.values() for file in files.values()}
    for entry in before:
        if {"all", entry.kind, entry.key, entry.key[:ID_LENGTH]} & set(free):
            cached.free(entry)
        elif "unused" in free and entry.kind != "networks":
            cached.free(entry, keeping=in_use)
    after = cached.entries() if free else before
    return CacheContents(after, sum(entry.bytes for entry in before) - sum(entry.bytes for entry in after))
