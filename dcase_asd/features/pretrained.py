"""Embeddings from a frozen pre-trained audio encoder."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from dcase_asd.features.base import Array, Extractor, Features
from dcase_asd.features.encoders import sources
from dcase_asd.support.files import file_state, fingerprint, remembered_digest

if TYPE_CHECKING:
    from dcase_asd.features.encoders.base import Encoder

# PyTorch's MPS back end is not thread-safe, so this one thread does all the work there. It starts on first use.
_MPS_THREAD = ThreadPoolExecutor(1, "mps")


class Pretrained(Features):
    """One layer's tokens, pooled over time in each frequency band."""

    pooled: ClassVar[bool] = True

    kind: str = "pretrained"
    model: str = "MIT/ast-finetuned-audioset-10-10-0.4593"  # a name on the hub, a folder, or a BEATs checkpoint file
    revision: str = "main"
    layer: int = 6  # 1 is the first transformer layer's output, and -1 the last's
    deviation_power: float = Field(4.0, ge=0, le=64)  # of relative deviation pooling; 0 is the plain mean

    def extractor(self, device: str) -> Extractor:
        import torch

        from dcase_asd.support.devices import choose_device

        place = choose_device(device)
        encoder = self._encoder(str(place))

        @torch.inference_mode()
        def extract(samples: Array) -> Array:
            tokens = encoder(torch.tensor(samples[None], dtype=torch.float32, device=place), self.layer)
            return deviation_pool(tokens.grid[0].numpy(force=True), self.deviation_power)

        if device == "mps":
            return lambda samples: _MPS_THREAD.submit(extract, samples).result()
        return extract

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._encoder("cpu").parameters())

    def external_model(self) -> str:
        return sources.public_name(self.model)

    def files(self) -> list[Path]:
        return [] if self._is_library_folder() else sources.local_files(self.model)

    def identity(self) -> object:
        return super().identity(), self._library_folder_state()

    def full_version(self) -> str:
        sources.require_checkpoint(self.model)
        contents = [remembered_digest(Path(self.model, name)) for name, _, _ in self._library_folder_state()]
        return f"{super().full_version()}+{fingerprint(contents)}" if contents else super().full_version()

    def describe(self) -> str:
        layer = "the last layer" if self.layer == -1 else f"layer {self.layer}"
        return f"{layer} of a frozen audio encoder"

    def _encoder(self, device: str) -> "Encoder":
        states = tuple(file_state(path.stat()) for path in sources.local_files(self.model))
        return _shared_encoder(self.model, self.revision, device, states)

    def _is_library_folder(self) -> bool:
        folder = Path(self.model)
        return folder.is_dir() and not sources.own_architecture(sources.read_config(folder / sources.CONFIG))

    def _library_folder_state(self) -> tuple[tuple[str, int, int], ...]:
        """Stored systems know a `transformers` folder by its files' sizes and times, so it is not in `files`."""
        files = sources.local_files(self.model) if self._is_library_folder() else []
        return tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def deviation_pool(tokens: Array, power: float) -> Array:
    """From (bands, time, size) to (bands, size), favouring moments far from the band's mean (arXiv 2603.04605)."""
    deviations = np.linalg.norm(tokens - tokens.mean(axis=1, keepdims=True), axis=2, keepdims=True)
    weights = (1 + deviations / np.maximum(deviations.max(axis=1, keepdims=True), 1e-20)) ** power
    return (weights * tokens).sum(axis=1) / weights.sum(axis=1)


@lru_cache(maxsize=8)
def _shared_encoder(model: str, revision: str, device: str, _file_states: tuple[str, ...]) -> "Encoder":
    from dcase_asd.features.encoders.loading import load_encoder

    return load_encoder(model, revision).to(device)
