"""Any audio encoder that the `transformers` library loads."""

import os
import re
from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import safetensors
import torch
from torch import Tensor, nn

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.encoders.base import Between, Encoder, Tokens
from dcase_asd.features.encoders.filter_banks import KALDI_HOP, KALDI_WINDOW
from dcase_asd.features.encoders.sources import CHECK_NAME, DOWNLOAD_AGAIN, INSTALL_EXTRA, WRONG_WEIGHTS, cannot_load
from dcase_asd.support.errors import UserError, listing

TRUST_VARIABLE = "DCASE_ASD_TRUST_REMOTE_CODE"

# Earlier releases collect hidden states by patching the layers during each call, so threads get each other's.
_OLDEST_RELEASE = (5, 2)
_UNUSED_WEIGHTS = ("masked_spec_embed", "pooler.")  # checkpoints often lack them, and no hidden state depends on them
_AST_SPECIAL_TOKENS = 2
_PLAIN_STACKS = ("audio-spectrogram-transformer", "whisper", "wav2vec2", "hubert")  # hidden states are layers' outputs


class _Pass(NamedTuple):
    """What one call wants of the layers. Threads share an encoder, so each has its own."""

    between: Between | None
    last: int | None  # the layer after which to stop
    outputs: dict[int, Tensor]


class _Enough(Exception):
    """The last wanted layer has run."""


_PASS: ContextVar[_Pass] = ContextVar("pass through an encoder")


def _after_layer(number: int, _layer: nn.Module, _inputs: object, output: Tensor | tuple[Any, ...]) -> object:
    if (this := _PASS.get(None)) is None:
        return output
    tokens = output[0] if isinstance(output, tuple) else output
    tokens = this.outputs[number] = this.between(number, tokens) if this.between else tokens
    if number == this.last:
        raise _Enough
    return (tokens, *output[1:]) if isinstance(output, tuple) else tokens


class LibraryEncoder(Encoder):
    """Its tokens are taken to be in time only, and so in one band."""

    def __init__(self, network: Any, preprocess: Any) -> None:
        super().__init__()
        self.network, self.preprocess = network, preprocess
        self.sample_rate = preprocess.sampling_rate
        self.depth, self.size = (getattr(network.config, name, 1) for name in ("num_hidden_layers", "hidden_size"))
        self.fixed = tuple(name for name, _ in self.named_parameters() if "embed_positions" in name)
        stacks = [one for one in network.modules() if isinstance(one, nn.ModuleList) and len(one) == self.depth]
        self._has_hooks = bool(stacks)
        for number, layer in enumerate(stacks[-1] if stacks else (), 1):  # convolutions come before the transformer
            layer.register_forward_hook(partial(_after_layer, number), prepend=True)

    def encode(self, samples: Tensor, layers: Sequence[int], between: Between | None) -> list[Tokens]:
        if between and not self._has_hooks:
            raise UserError(f"{self.name} has no plain stack of layers, so nothing can be put between them.")
        # The first and the last hidden state may differ from a layer's input and output by a normalisation.
        stops_early = self.network.config.model_type in _PLAIN_STACKS and 0 < min(layers) <= max(layers) < self.depth
        this = _Pass(between, max(layers) if stops_early else None, {})
        inputs, token = self._inputs(samples), _PASS.set(this)
        try:
            states = self.network(**inputs, output_hidden_states=True).hidden_states
        except _Enough:
            states = this.outputs
        except (TypeError, AttributeError) as error:
            if between:  # the fault is more likely to lie there
                raise
            raise UserError(f"{self.name} gives no hidden states for audio alone ({error}). Choose another.") from error
        finally:
            _PASS.reset(token)
        # Some models give further states after their layers', and -1 is then the last of them.
        return [self.arranged(states[-1 if layer == self.depth else layer], samples.shape[1]) for layer in layers]

    def arranged(self, states: Tensor, samples: int) -> Tokens:
        """One layer's hidden states as a grid. Many models pad their input, and the tokens of that are dropped."""
        padded = getattr(self.preprocess, "n_samples", samples)
        return Tokens(states[:, None, : max(1, states.shape[1] * samples // padded)])

    def _inputs(self, samples: Tensor) -> dict[str, Tensor]:
        # One clip at a time, as some feature extractors treat a clip differently in a batch.
        with torch.autocast("cpu", enabled=False):
            clips = [
                self.preprocess(clip, sampling_rate=self.sample_rate, return_tensors="pt")
                for clip in samples.numpy(force=True)
            ]
        inputs = {name: torch.cat([clip[name] for clip in clips]).to(samples.device) for name in clips[0]}
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in inputs.items()}


class _Ast(LibraryEncoder):
    shortest = KALDI_WINDOW

    def __init__(self, network: Any, preprocess: Any) -> None:
        super().__init__(network, preprocess)
        self.longest = (KALDI_WINDOW + (network.config.max_length - 1) * KALDI_HOP) * SAMPLE_RATE // self.sample_rate

    def arranged(self, states: Tensor, samples: int) -> Tokens:
        config = self.network.config
        bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        frames = (samples - KALDI_WINDOW) // KALDI_HOP + 1
        heard = max(1, (frames - config.patch_size) // config.time_stride + 1)
        return Tokens(states[:, _AST_SPECIAL_TOKENS:].unflatten(1, (bands, -1))[:, :, :heard], states[:, 0])


class _Clap(LibraryEncoder):
    """The audio half of CLAP. Its layers are the stages of a Swin transformer."""

    def __init__(self, network: Any, preprocess: Any) -> None:
        super().__init__(network, preprocess)
        self.depth, self._has_hooks = len(network.config.depths), False
        self.longest = preprocess.nb_max_samples * SAMPLE_RATE // self.sample_rate  # beyond it, it crops at random

    def arranged(self, states: Tensor, samples: int) -> Tokens:
        # The spectrogram was cut in time and stacked into a square: (batch, size, stretches * bands, time).
        stretches = self.network.config.spec_size // self.network.config.num_mel_bins
        grid = states.unflatten(2, (stretches, -1)).permute(0, 3, 2, 4, 1).flatten(2, 3)
        return Tokens(grid[:, :, : max(1, grid.shape[2] * samples // self.preprocess.nb_max_samples)])


def load_from_library(model: str, revision: str) -> Encoder:
    transformers = _transformers()
    # A recipe may come from a stranger, so it has no say in this.
    options = {"revision": revision, "trust_remote_code": os.environ.get(TRUST_VARIABLE) == "1"}
    try:
        whole, report = transformers.AutoModel.from_pretrained(
            model,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are then in the report, and are refused by name below
            **options,
        )
        preprocess = transformers.AutoFeatureExtractor.from_pretrained(model, **options)
    except safetensors.SafetensorError as error:
        raise cannot_load(model, error, DOWNLOAD_AGAIN) from error
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(f"{model} brings its own code. If you trust it, set {TRUST_VARIABLE}=1.") from error
        raise cannot_load(model, error, CHECK_NAME) from error
    network = whole.get_encoder() if whole.config.is_encoder_decoder else getattr(whole, "audio_model", whole)
    if random := _random_weights(whole, network, report):
        raise cannot_load(model, f"it has no weights that fit {listing(random, 3)}", WRONG_WEIGHTS)
    kinds = {"audio-spectrogram-transformer": _Ast, "clap_audio_model": _Clap}
    return kinds.get(network.config.model_type, LibraryEncoder)(network, preprocess)


def _random_weights(whole: nn.Module, encoder: nn.Module, report: dict[str, Any]) -> list[str]:
    """The encoder's weights that the checkpoint did not fill. The library only warns of them."""
    prefix = next(name for name, module in whole.named_modules() if module is encoder)
    names = [*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]
    return sorted(name for name in names if name.startswith(prefix) and not any(x in name for x in _UNUSED_WEIGHTS))


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise UserError(INSTALL_EXTRA) from error
    if tuple(map(int, re.findall(r"\d+", transformers.__version__)[:2])) < _OLDEST_RELEASE:
        raise UserError(
            f"transformers {transformers.__version__} gives wrong hidden states when several threads use one model. "
            'Run: pip install "transformers>=5.2"'
        )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
