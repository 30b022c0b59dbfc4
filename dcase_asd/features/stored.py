"""Embeddings that were computed elsewhere, in place of features from audio."""

from typing import ClassVar

from pydantic import field_validator

from dcase_asd.data.dataset import Segment
from dcase_asd.data.embedding_files import is_embedding
from dcase_asd.features.base import Features
from dcase_asd.support.errors import UserError


class StoredEmbeddings(Features):
    pooled: ClassVar[bool] = True

    kind: str = "embeddings"
    folder: str | None = None  # a tree of .npy files beside the audio. Without it, they stand in for the audio

    @field_validator("folder", mode="before")
    @classmethod
    def _as_text(cls, folder: object) -> object:
        return str(folder) if isinstance(folder, int) else folder  # YAML reads a folder called 2027 as a number

    def source(self, segment: Segment) -> Segment:
        if self.folder and segment.embeddings is not None:
            if self.folder not in segment.embeddings:
                raise UserError(f"{self.folder} has no embedding for {segment.file}.")
            return segment.embeddings[self.folder]
        if not is_embedding(segment.file):
            raise UserError(
                f"This recipe reads stored embeddings, and {segment.file} is audio. Give the clips' .npy files in "
                "its place, or for a prepared data set their folder with --set features.folder=DIR."
            )
        return segment

    def embedding_folder(self) -> str | None:
        return self.folder

    def describe(self) -> str:
        return "embeddings computed outside this toolkit"
