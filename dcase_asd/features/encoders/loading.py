"""From the name of a model to an encoder in which every weight comes from the checkpoint."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from dcase_asd.features.encoders import sources
from dcase_asd.features.encoders.base import Encoder
from dcase_asd.features.encoders.beats import Beats, BeatsConfig, converted_weights
from dcase_asd.features.encoders.ced import Ced, CedConfig
from dcase_asd.features.encoders.eat import Eat, EatConfig
from dcase_asd.features.encoders.library import load_from_library
from dcase_asd.features.encoders.sources import cannot_load
from dcase_asd.features.encoders.tuning import add_adapters, unfreeze
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.options import checks_arguments

Config = TypeVar("Config", bound=BaseModel)

_ONLY_BEATS = "A single file must be an official BEATs checkpoint. For other encoders, give a folder or a hub name."


@checks_arguments
def load_encoder(
    name_or_path: str | Path,
    revision: str = "main",
    *,
    tune: sources.Tune = "none",
    rank: int = 64,
    alpha: float = 8.0,
    adapt: Sequence[str] = (),
) -> Encoder:
    """A new encoder on the CPU.

    :param name_or_path: a BEATs checkpoint file, a folder, or a name on the Hugging Face hub.
    :param tune: what is trained. With "lora", the linear layers named in `adapt` get adapters of this `rank`, whose
        output is scaled by alpha / rank. By default those are the query and value projections.
    """
    model = str(name_or_path)
    encoder = _load_beats(model) if sources.is_checkpoint_file(model) else _load_repository(model, revision)
    encoder.name = model
    encoder.requires_grad_(False)
    if tune == "lora":
        add_adapters(encoder, rank, alpha, adapt)
    elif tune == "all":
        unfreeze(encoder)
    return encoder.eval()


def _load_beats(model: str) -> Encoder:
    sources.require_checkpoint(model)
    try:
        checkpoint = torch.load(model, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise almost anything
        reason = "it is damaged, is really an error page, or holds code, which is never run"
        raise cannot_load(model, reason, _ONLY_BEATS) from error
    if not (isinstance(checkpoint, dict) and all(isinstance(checkpoint.get(key), dict) for key in ("cfg", "model"))):
        raise cannot_load(model, "it lacks the entries 'cfg' and 'model'", _ONLY_BEATS)
    encoder = Beats(_config(model, BeatsConfig, checkpoint["cfg"]))
    try:
        weights = converted_weights(checkpoint["model"])
    except KeyError as error:
        raise cannot_load(model, f"it has no weights that fit {error.args[0]}", sources.WRONG_WEIGHTS) from error
    return _filled(model, encoder, weights)


def _load_repository(model: str, revision: str) -> Encoder:
    config = sources.read_config(_repository_file(model, revision, sources.CONFIG))
    encoder: Encoder
    match sources.own_architecture(config):
        case "eat":
            encoder, prefix = Eat(_config(model, EatConfig, config)), "model."
        case "ced":
            encoder, prefix = Ced(_config(model, CedConfig, config)), "encoder."
        case _:
            return load_from_library(model, revision)
    try:
        weights = safetensors.torch.load_file(_repository_file(model, revision, sources.WEIGHTS))
    except OSError as error:
        raise cannot_load(model, error, "Only safetensors weights are loaded.") from error
    except safetensors.SafetensorError as error:
        raise cannot_load(model, error, sources.DOWNLOAD_AGAIN) from error
    return _filled(model, encoder, {name.removeprefix(prefix): tensor for name, tensor in weights.items()})


def _repository_file(model: str, revision: str, name: str) -> Path:
    if Path(model).is_dir():
        return Path(model, name)
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise UserError(sources.INSTALL_EXTRA) from error
    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # which errors a failed request raises depends on the hub client's release
        reason = f"it is not a folder, and the Hugging Face hub did not give its {name}: {str(error).strip()}"
        raise cannot_load(model, reason, sources.CHECK_NAME) from error


def _config(model: str, schema: type[Config], values: dict[str, Any]) -> Config:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        settings = listing(fault["loc"][0] for fault in error.errors())
        step = f"It is not a variant of {schema.__name__.removesuffix('Config').upper()} that is implemented here."
        raise cannot_load(model, f"these settings are missing or unsupported: {settings}", step) from error


def _filled(model: str, encoder: Encoder, weights: Mapping[str, Tensor]) -> Encoder:
    wanted = encoder.state_dict()
    if unfit := [name for name in wanted if name not in weights or weights[name].shape != wanted[name].shape]:
        raise cannot_load(model, f"it has no weights that fit {listing(unfit, 3)}", sources.WRONG_WEIGHTS)
    # A classifier's head is left out. Further weights inside the encoder mean that it is another architecture.
    parts = {name.partition(".")[0] for name in wanted}
    if extra := [name for name in weights if name not in wanted and name.partition(".")[0] in parts]:
        raise cannot_load(model, f"its settings have no place for {listing(extra, 3)}", sources.WRONG_WEIGHTS)
    encoder.load_state_dict({name: weights[name] for name in wanted})
    return encoder
