"""Embeddings from a frozen Hugging Face audio encoder."""

import os
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.errors import UserError
from dcase_asd.features.base import Array, Extractor, Features
from dcase_asd.files import fingerprint, remembered_digest

TRUST_VARIABLE = "DCASE_ASD_TRUST_REMOTE_CODE"

_AST = "audio-spectrogram-transformer"
_AST_WINDOW, _AST_HOP = 400, 160  # samples
_AST_SPECIAL_TOKENS = 2
_LONGEST_PIECE = 30 * SAMPLE_RATE


class Pretrained(Features):
    """One layer's tokens, pooled over time in each frequency band."""

    pooled: ClassVar[bool] = True

    kind: str = "pretrained"
    model: str = "MIT/ast-finetuned-audioset-10-10-0.4593"  # a name on the hub, or a folder
    revision: str = "main"
    layer: int = 6  # 1 is the first transformer layer's output, and -1 the last's
    deviation_power: float = Field(4.0, ge=0, le=64)  # of relative deviation pooling; 0 is the plain mean

    def extractor(self, device: str) -> Extractor:
        encoder = _encoder(self.model, self.revision, device, self._folder_state())
        return lambda samples: deviation_pool(encoder.tokens(samples, self.layer), self.deviation_power)

    def parameter_count(self) -> int:
        encoder = _encoder(self.model, self.revision, "cpu", self._folder_state())
        return sum(parameter.numel() for parameter in encoder.network.parameters())

    def external_model(self) -> str:
        return self.model

    def identity(self) -> object:
        return super().identity(), self._folder_state()

    def full_version(self) -> str:
        contents = [remembered_digest(Path(self.model, name)) for name, _, _ in self._folder_state()]
        return f"{super().full_version()}+{fingerprint(contents)}" if contents else super().full_version()

    def describe(self) -> str:
        return f"layer {self.layer} of a frozen audio encoder"

    def _folder_state(self) -> tuple[tuple[str, int, int], ...]:
        """New weights in the same folder are another model."""
        files = sorted(path for path in Path(self.model).glob("*") if path.suffix in (".json", ".safetensors", ".py"))
        return tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def deviation_pool(tokens: Array, power: float) -> Array:
    """From (bands, time, size) to (bands, size), favouring moments far from the band's mean (arXiv 2603.04605)."""
    deviations = np.linalg.norm(tokens - tokens.mean(axis=1, keepdims=True), axis=2, keepdims=True)
    weights = (1 + deviations / np.maximum(deviations.max(axis=1, keepdims=True), 1e-20)) ** power
    return (weights * tokens).sum(axis=1) / weights.sum(axis=1)


class _Encoder:
    def __init__(self, name: str, preprocess: Any, network: Any) -> None:
        self.name, self.preprocess, self.network = name, preprocess, network

    def tokens(self, samples: Array, layer: int) -> Array:
        """Shaped (bands, time, size). A clip longer than the encoder's input goes through it in equal pieces."""
        config = self.network.config
        longest = _AST_WINDOW + (config.max_length - 1) * _AST_HOP if config.model_type == _AST else _LONGEST_PIECE
        pieces = np.array_split(samples, -(-len(samples) // longest))
        return np.concatenate([self._piece(piece, layer) for piece in pieces], axis=1)

    def _piece(self, samples: Array, layer: int) -> Array:
        import torch

        inputs = self.preprocess(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").to(self.network.device)
        with torch.inference_mode():
            states = self.network(**inputs, output_hidden_states=True).hidden_states
        if not -len(states) <= layer < len(states):
            raise UserError(f"{self.name} has layers 1 to {len(states) - 1}, but features.layer is {layer}.")
        tokens, config = states[layer][0].numpy(force=True), self.network.config
        # Inputs are padded to a fixed length, and the tokens of that padding are dropped.
        if config.model_type == _AST:
            bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
            frames = (len(samples) - _AST_WINDOW) // _AST_HOP + 1
            heard = max(1, (frames - config.patch_size) // config.time_stride + 1)
            return tokens[_AST_SPECIAL_TOKENS:].reshape(bands, -1, tokens.shape[1])[:, :heard]
        padded = getattr(self.preprocess, "n_samples", len(samples))
        return tokens[None, : max(1, len(tokens) * len(samples) // padded)]


@cache
def _encoder(name: str, revision: str, device: str, _folder_state: object) -> _Encoder:
    try:
        import transformers
    except ImportError as error:
        raise UserError(
            'Pre-trained encoders are an extra. In the checkout, run: pip install ".[pretrained]"'
        ) from error
    import safetensors
    import torch

    from dcase_asd.devices import choose_device

    # A recipe may come from a stranger, so it has no say in this.
    options = {"revision": revision, "trust_remote_code": os.environ.get(TRUST_VARIABLE) == "1"}
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(name, use_safetensors=True, dtype=torch.float32, **options)
        preprocess = transformers.AutoFeatureExtractor.from_pretrained(name, **options)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        step = "Check the name and the network, or give a folder with --set features.model=FOLDER."
        if "trust_remote_code" in str(error):
            raise UserError(f"{name} brings its own code. If you trust it, set {TRUST_VARIABLE}=1.") from error
        if isinstance(error, safetensors.SafetensorError):
            step = "The weights file is damaged or is really an error page; download it again."
        raise UserError(f"Cannot load the encoder {name}: {str(error).splitlines()[0]} {step}") from error
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    return _Encoder(name, preprocess, network.to(choose_device(device)).eval())
