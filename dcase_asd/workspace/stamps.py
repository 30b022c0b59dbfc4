"""Saving a run's files with a note of what they were made from, and reading those notes."""

from dataclasses import dataclass
from pathlib import Path

from dcase_asd.files import digest, fingerprint, remembered_digest, write_atomically
from dcase_asd.workspace.records import ClipNotes, ModelStamp, Stamp


@dataclass(frozen=True)
class Stamps:
    folder: Path

    def save(self, path: Path, content: bytes, made_from: str, **details: ModelStamp | ClipNotes) -> None:
        write_atomically(path, content)
        stamp = Stamp.model_validate({"digest": digest(content), "made_from": made_from} | details)
        write_atomically(self._stamp_path(path), stamp.model_dump_json(exclude_defaults=True))

    def of(self, path: Path) -> Stamp | None:
        """None if the file is missing, or is not the one that was saved."""
        try:
            stamp = Stamp.model_validate_json(self._stamp_path(path).read_bytes())
            return stamp if stamp.digest == remembered_digest(path) else None
        except (FileNotFoundError, ValueError):
            return None

    def is_from(self, path: Path, made_from: str | None) -> bool:
        stamp = self.of(path)
        return stamp is not None and stamp.made_from == made_from

    def _stamp_path(self, path: Path) -> Path:
        # Named by a digest, so that only real score files match anomaly_score_*.
        return self.folder / f"{fingerprint(path.parent.name, path.name)}.json"
