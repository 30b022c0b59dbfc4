"""A frozen pre-trained encoder with low-rank adapters (Hu et al., 2022), a pooling head and an angular loss."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.encoders.base import Encoder, Tokens
from dcase_asd.features.encoders.loading import load_encoder
from dcase_asd.features.encoders.sources import INSTALL_EXTRA
from dcase_asd.features.pretrained import deviation_pool
from dcase_asd.networks.base import Batch, Network
from dcase_asd.networks.losses import embedding_loss
from dcase_asd.networks.specs import LoraSpec, Shape
from dcase_asd.networks.token_pooling import AttentiveStatistics, ClassToken, MeanToken
from dcase_asd.support.errors import UserError, listing, unknown

# What the usual architectures call their query and value projections, or the joint one.
_QUERY_AND_VALUE = ("q_proj", "v_proj", "query", "value", "linear_q", "linear_v", "qkv")


class LoraNetwork(Network):
    def __init__(self, spec: LoraSpec, shape: Shape) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = load_encoder(spec.model, spec.revision)
        _add_adapters(self.encoder, spec)
        token_size = _trial(self.encoder, spec).grid.shape[3]
        poolings = {"attentive": AttentiveStatistics(token_size), "class-token": ClassToken(), "mean": MeanToken()}
        self.head = nn.Sequential(poolings[spec.pooling], nn.Linear(token_size, spec.size))
        self.objective = embedding_loss(spec.loss, spec.size, shape.classes, sub_clusters=spec.sub_clusters)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()  # its batch statistics are not saved, so they must not move
        return self

    def loss(self, batch: Batch) -> Tensor:
        return self.objective(self.head(self._tokens(batch)), batch.classes)

    def embed(self, batch: Batch) -> Tensor:
        tokens = self._tokens(batch)
        if self.spec.embedding == "head":
            return self.head(tokens)
        pooled = [deviation_pool(grid, self.spec.deviation_power) for grid in tokens.grid.float().numpy(force=True)]
        return torch.from_numpy(np.stack(pooled))

    def trained_state(self) -> dict[str, Tensor]:
        adapters = {name for name, parameter in self.named_parameters() if parameter.requires_grad}
        state = self.state_dict()
        return {name: state[name] for name in state if name in adapters or not name.startswith("encoder.")}

    def _tokens(self, batch: Batch) -> Tokens:
        return self.encoder(batch.windows[:, :, 0], self.spec.layer)


def _add_adapters(encoder: Encoder, spec: LoraSpec) -> None:
    try:
        import peft
    except ImportError as error:
        raise UserError(INSTALL_EXTRA) from error

    linear = {path: path.rpartition(".")[2] for path, layer in encoder.named_modules() if isinstance(layer, nn.Linear)}
    names = sorted(set(linear.values()))
    for name in spec.adapt:
        if name not in names:
            raise UserError(f"network.adapt: {unknown('linear layer', name, names)}")
    targets = [path for path, name in linear.items() if name in (spec.adapt or _QUERY_AND_VALUE)]
    if not targets:
        raise UserError(f"Choose the layers of {spec.model} to adapt with network.adapt: {listing(names, 20)}.")
    peft.inject_adapter_in_model(peft.LoraConfig(r=spec.rank, lora_alpha=spec.alpha, target_modules=targets), encoder)
    encoder.eval()


def _trial(encoder: Encoder, spec: LoraSpec) -> Tokens:
    """Encode a moment of silence, to learn the tokens' size and to find faults in the settings before training."""
    with torch.enable_grad():
        tokens = encoder(torch.zeros(1, SAMPLE_RATE // 4), spec.layer)
    if not tokens.grid.requires_grad:  # WavLM, for one, reads its projections' weights and never calls the layers
        raise UserError(
            f"No adapter has an effect on layer {spec.layer} of {spec.model}. Change network.adapt or network.layer."
        )
    if spec.pooling == "class-token" and tokens.class_token is None:
        raise UserError(f"{spec.model} has no class token. Set network.pooling to attentive or mean.")
    return tokens
