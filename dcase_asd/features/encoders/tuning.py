"""Which of an encoder's weights are trained: none, all, or low-rank adapters (Hu et al., 2022)."""

from collections.abc import Sequence

from torch import nn

from dcase_asd.features.encoders.base import Encoder
from dcase_asd.features.encoders.sources import INSTALL_EXTRA
from dcase_asd.support.errors import UserError, listing, unknown

# What the usual architectures call their query and value projections, or the joint one.
_QUERY_AND_VALUE = ("q_proj", "v_proj", "query", "value", "linear_q", "linear_v", "qkv")


def unfreeze(encoder: Encoder) -> None:
    for name, parameter in encoder.named_parameters():
        parameter.requires_grad_(name not in encoder.fixed)


def add_adapters(encoder: Encoder, rank: int, alpha: float, adapt: Sequence[str]) -> None:
    try:
        import peft
    except ImportError as error:
        raise UserError(INSTALL_EXTRA) from error

    linear = {path: path.rpartition(".")[2] for path, layer in encoder.named_modules() if isinstance(layer, nn.Linear)}
    names = sorted(set(linear.values()))
    for name in adapt:
        if name not in names:
            raise UserError(f"network.adapt: {unknown('linear layer', name, names)}")
    targets = [path for path, name in linear.items() if name in (adapt or _QUERY_AND_VALUE)]
    if not targets:
        raise UserError(f"Choose the layers of {encoder.name} to adapt with network.adapt: {listing(names, 20)}.")
    peft.inject_adapter_in_model(peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets), encoder)
