"""`embed`: a recipe's embedding of every clip, as a tree of `.npy` files or as one array."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dcase_asd.challenge.editions import rows_by_section
from dcase_asd.commands.run import trained_work
from dcase_asd.commands.runs.models import save_ready_models
from dcase_asd.commands.runs.work import Request
from dcase_asd.data.dataset import Clip, Dataset
from dcase_asd.data.embedding_folders import embedding_path
from dcase_asd.data.embedding_trees import write_tree
from dcase_asd.data.layout import SYNTHETIC_MARKER, SYNTHETIC_NOTICE
from dcase_asd.features.base import Embeddings
from dcase_asd.support.errors import UserError
from dcase_asd.support.files import AnyPath, write_atomically
from dcase_asd.support.options import takes
from dcase_asd.workspace.model_file import load_model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class EmbedRequest(Request):
    output: AnyPath


class EmbeddedClips(NamedTuple):
    clips: "pd.DataFrame"
    values: Embeddings  # (clips, bands, size), in the order of the frame's rows


@takes(EmbedRequest)
def embed(request: EmbedRequest) -> list[Path]:
    """Write one file for each clip, in the layout that `prepare` and `features.folder` read. It trains no network."""
    folder, dataset = Path(request.output), request.refreshed_dataset()
    files = (
        (clip.machine, embedding_path(clip, dataset), embedding[0] if len(embedding) == 1 else embedding)
        for clips, values in _embedded(request, dataset)
        for clip, embedding in zip(clips, values.astype(np.float32), strict=True)
    )
    written = write_tree(folder, files, request.progress)
    if dataset.synthetic:
        write_atomically(folder / SYNTHETIC_MARKER, SYNTHETIC_NOTICE)
    return written


@takes(Request)
def embeddings(request: Request) -> EmbeddedClips:
    """The embeddings of all training and test clips, with a frame that describes each clip."""
    from dcase_asd.commands.frames import clip_frame

    found = list(_embedded(request, request.refreshed_dataset()))
    if len({values.shape[1:] for _, values in found}) > 1:
        raise UserError("The embeddings of the machine types have different shapes. Choose one with machines=[NAME].")
    return EmbeddedClips(clip_frame([c for clips, _ in found for c in clips]), np.concatenate([v for _, v in found]))


def _embedded(request: Request, dataset: Dataset) -> Iterator[tuple[list[Clip], Embeddings]]:
    """Section by section. A fusion's embedding is those of its detectors, flattened and joined."""
    work = trained_work(request, dataset)
    run = work.run
    with run.locked(request.progress):
        save_ready_models(work)
        models = run.current_models()
    chosen = [clip for clip in run.dataset.clips if clip.machine in work.machines]
    for section, rows in rows_by_section(chosen).items():
        if section not in models:
            raise run.lacks_model([section.machine])
        clips = [chosen[row] for row in rows]
        segments, groups = list(map(run.dataset.segment, clips)), list(map(run.dataset.group_of, clips))
        detectors = load_model(models[section].path, request.device).detectors_for(section)
        parts = [work.stages.embeddings(detector.for_export(), segments, groups) for detector in detectors]
        yield clips, parts[0] if len(parts) == 1 else np.concatenate([p.reshape(len(p), 1, -1) for p in parts], axis=2)
