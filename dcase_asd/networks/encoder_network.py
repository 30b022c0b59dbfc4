"""A pre-trained encoder with a pooling, a projection and a loss."""

import torch
from torch import Tensor, nn

from dcase_asd.data.dataset import SAMPLE_RATE
from dcase_asd.features.encoders.base import Tokens
from dcase_asd.features.encoders.token_pooling import in_each_band
from dcase_asd.features.pooling import RelativeDeviation
from dcase_asd.networks.base import Batch, Network
from dcase_asd.networks.losses import in_fp32
from dcase_asd.networks.specs import EncoderSpec, Shape
from dcase_asd.support.errors import UserError


class EncoderNetwork(Network):
    """Several channels go through the same encoder, and are joined after the pooling."""

    def __init__(self, spec: EncoderSpec, shape: Shape) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = spec.load_encoder()
        tokens = self._trial()
        pooling = spec.pooling.with_power(spec.deviation_power).build(tokens.grid.shape[3]).eval()
        pooled = pooling(tokens).shape[1] * shape.size
        self.head = nn.Sequential(pooling, nn.Linear(pooled, spec.size) if spec.size else nn.Identity())
        loss = spec.loss.with_defaults(sub_clusters=spec.sub_clusters)
        self.objective = loss.build(spec.size or pooled, shape.classes)

    def loss(self, batch: Batch) -> Tensor:
        return in_fp32(self.objective, self._projected(batch), batch.classes)

    def embed(self, batch: Batch) -> Tensor:
        if self.spec.embedding == "head":
            return self._projected(batch)
        pooling = RelativeDeviation(power=self.spec.deviation_power)
        bands = in_each_band(pooling.pool, self.encoder(batch.waveforms, self.spec.layer))
        return bands.reshape(len(batch.windows), -1, bands.shape[2])

    def _projected(self, batch: Batch) -> Tensor:
        pooling, projection = self.head
        return projection(pooling(self.encoder(batch.waveforms, self.spec.layer)).reshape(len(batch.windows), -1))

    def _trial(self) -> Tokens:
        """Encode a moment of silence, to learn the tokens' size and to find faults in the settings before training."""
        spec = self.spec
        with torch.enable_grad():
            tokens = self.encoder(torch.zeros(1, SAMPLE_RATE // 4), spec.layer)
        # WavLM, for one, reads its projections' weights and never calls the layers.
        if spec.tune == "lora" and not tokens.grid.requires_grad:
            raise UserError(
                f"No adapter has an effect on layer {spec.layer} of {spec.model}. "
                "Change network.adapt or network.layer."
            )
        return tokens
