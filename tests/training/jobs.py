"""Small training jobs on random numbers."""

import numpy as np
import pytest
import torch

from dcase_asd.features.feature_set import FeatureSet
from dcase_asd.networks.specs import AutoencoderSpec, LeNetSpec, ProtoPNetSpec
from dcase_asd.networks.training.jobs import Examples, Job, Snapshot, result_path
from dcase_asd.networks.training.settings import Training

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
RECIPES = {
    "lenet": (
        LeNetSpec(frames=16),
        Training(
            epochs=12, batch_size=16, learning_rate=0.01, patience=2, restore_best=True, passes=4, mixup_share=0.75
        ),
    ),
    "protopnet": (
        ProtoPNetSpec(frames=32, prototype_shape=(1, 1), project_every=2),
        Training(epochs=5, batch_size=4, restore_best=True),
    ),
    "autoencoder": (AutoencoderSpec(hidden=(16,)), Training(epochs=3, batch_size=50)),
}


def examples(lengths, size=16, frames=16, hop=None, seed=0):
    random = np.random.default_rng(seed)
    features = FeatureSet.of([random.standard_normal((length, size), np.float32) for length in lengths])
    clips = np.arange(len(lengths))
    return Examples(features, np.eye(2, dtype=np.float32)[clips % 2], clips < 2, frames, hop or frames)


def job(folder, name, seed=0):
    spec, training = RECIPES[name]
    return Job(
        name, folder, spec, training, examples([32] * 12, 16, spec.frames, spec.hop, seed), np.arange(12) >= 9, seed
    )


def assert_same(folder, other, **tolerance):
    one, two = (Snapshot.load(result_path(path)) for path in (folder, other))
    assert len(one.history) == len(two.history)
    for name, array in one.arrays.items():
        np.testing.assert_allclose(array, two.arrays[name], **({"rtol": 0} | tolerance))
