"""Embeddings from a frozen pre-trained audio encoder."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from dcase_asd.features.base import Array, BatchExtractor, Extractor, Features
from dcase_asd.features.encoders import sources
from dcase_asd.features.pooling import Pooling, RelativeDeviation
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.files import file_state, fingerprint, remembered_digest

if TYPE_CHECKING:
    from dcase_asd.features.encoders.base import Encoder

# PyTorch's MPS back end is not thread-safe, so this one thread does all the work there. It starts on first use.
_MPS_THREAD = ThreadPoolExecutor(1, "mps")


class Pretrained(Features):
    """The tokens of one or more layers, pooled over time in each frequency band."""

    pooled: ClassVar[bool] = True

    kind: str = "pretrained"
    model: str = "MIT/ast-finetuned-audioset-10-10-0.4593"  # a name on the hub, a folder, or a BEATs checkpoint file
    revision: str = "main"
    layer: int = 6  # 1 is the first transformer layer's output, and -1 the last's
    layers: tuple[int, ...] = Field((), max_length=64)  # in place of `layer`; their bands follow each other
    pooling: Pooling = RelativeDeviation()
    deviation_power: float = Field(4.0, ge=0, le=64)  # of relative deviation pooling; 0 is the plain mean

    def extractor(self, device: str) -> Extractor:
        extract = self._on_batches(device)
        if device == "mps":
            return lambda samples: _MPS_THREAD.submit(extract, samples[None]).result()[0]
        return lambda samples: extract(samples[None])[0]

    def batch_extractor(self, device: str) -> BatchExtractor | None:
        """On a CPU a clip for each core is as fast, and its bits then do not depend on the clips beside it."""
        from dcase_asd.support.devices import choose_device

        is_own_extractor = type(self).extractor is not Pretrained.extractor
        return None if is_own_extractor or choose_device(device).type == "cpu" else self._on_batches(device)

    def combine(self, pooled: Array) -> Array:
        """One clip's matrix, from its embeddings shaped (channels, layers * bands, size)."""
        return pooled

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
        return f"{f'layers {listing(self.layers, 64)}' if self.layers else layer} of a frozen audio encoder"

    def _on_batches(self, device: str) -> BatchExtractor:
        import torch
        from torch.nn import functional

        from dcase_asd.features.encoders.token_pooling import in_each_band
        from dcase_asd.support.devices import choose_device

        place = choose_device(device)
        encoder = self._encoder(str(place))
        pooling = self.pooling.with_power(self.deviation_power).build(encoder.size).to(place).eval()
        if any(parameter.requires_grad for parameter in pooling.parameters()):
            raise UserError(
                f"features.pooling: '{self.pooling.kind}' has weights to learn, and features are not trained. "
                "Take another, or a network of the kind 'encoder' with network.tune=none."
            )

        @torch.inference_mode()
        def extract(clips: Array) -> list[Array]:
            samples = torch.tensor(clips.reshape(-1, clips.shape[-1]), dtype=torch.float32, device=place)
            layers = encoder.layers(samples, self.layers or [self.layer])
            pooled = [in_each_band(pooling, one) if self.pooling.per_band else pooling(one)[:, None] for one in layers]
            size = max(one.shape[2] for one in pooled)  # the stages of a Swin transformer differ
            rows = torch.cat([functional.pad(one, (0, size - one.shape[2])) for one in pooled], dim=1)
            combined = map(self.combine, rows.unflatten(0, (len(clips), -1)).numpy(force=True))
            return [matrix.reshape(-1, matrix.shape[-1]) for matrix in combined]

        return extract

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


@lru_cache(maxsize=8)
def _shared_encoder(model: str, revision: str, device: str, _file_states: tuple[str, ...]) -> "Encoder":
    from dcase_asd.features.encoders.loading import load_encoder

    return load_encoder(model, revision).to(device)
