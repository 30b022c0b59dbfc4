"""Frozen embeddings of the near microphone, less a share of the far one's, which hears mostly the noise.

dcase-asd run --recipe examples/near_minus_far.yaml --plugin examples/near_minus_far.py --year 2026
"""

import numpy as np
from numpy.typing import NDArray

import dcase_asd as asd


class NearMinusFar(asd.Pretrained):
    kind: str = "near-minus-far"
    channels: tuple[int, int] = (0, 1)
    far_share: float = 0.5  # 0 is the near microphone alone

    def combine(self, pooled: NDArray[np.float32]) -> NDArray[np.float32]:
        near, far = pooled  # each is (bands, size)
        return near - self.far_share * far
