import itertools
import math

import pytest
import torch
from torch import nn

from dcase_asd.challenge.editions import EDITIONS, Group
from dcase_asd.detection.detector import possible_classes
from dcase_asd.detection.recipe.loading import load_recipe
from dcase_asd.detection.records import ClassName
from dcase_asd.networks.base import Batch, CollapseError, build_network
from dcase_asd.networks.lenet import QuickDropout
from dcase_asd.networks.loss_kinds import SubClusterAdaCos
from dcase_asd.networks.losses import exchange_features
from dcase_asd.networks.protopnet import l2_convolution, patches
from dcase_asd.networks.specs import Shape


def network_of(recipe, frames, classes=0, machine=None, size=128, **settings):
    spec = load_recipe(recipe, settings).applied(EDITIONS["2021"], machine).network
    return build_network(spec, Shape(frames, size, classes), 0, torch.device("cpu"))


def batch_of(windows, classes=None):
    count = len(windows)
    places = torch.column_stack([torch.arange(count), torch.zeros(count, dtype=torch.int64)])
    return Batch(windows, classes, torch.zeros(count, dtype=torch.bool), places)


def random(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


def output_shapes(network, kinds, run):
    shapes = []
    for layer in network.modules():
        if isinstance(layer, kinds):
            layer.register_forward_hook(lambda _, __, output: shapes.append(tuple(output.shape[1:])))
    run()
    return shapes


@pytest.mark.parametrize(
    ("recipe", "frames", "classes", "trainable", "total"),
    [
        ("lenet-mixup", 64, 6, 390_342, 391_302),
        ("dense-ae", 5, 0, 267_928, 269_992),
        ("mobilenet-v2", 64, 3, 687_680 + 3843, 706_224 + 3843),  # Keras's MobileNetV2 at width 0.5, and the head
    ],
)
def test_parameter_counts_are_the_published_ones(recipe, frames, classes, trainable, total):
    network = network_of(recipe, frames, classes)
    assert (sum(parameter.numel() for parameter in network.parameters()), network.value_count()) == (trainable, total)


TABLE_1 = [(128, 157, 8), (42, 52, 8), (42, 52, 8), (14, 17, 8), (14, 17, 16), (4, 5, 16), (4, 5, 16), (1, 1, 16)]
TABLE_2 = [(128, 157, 8), (64, 78, 8), (64, 78, 8), (32, 39, 8), (32, 39, 16), (16, 19, 16), (16, 19, 16), (8, 9, 16)]


@pytest.mark.parametrize(
    ("machine", "layers", "prototypes", "offset"),
    [
        *((machine, TABLE_1, (1, 16, 1, 1), 1) for machine in ("fan", "pump", "slider")),
        ("valve", TABLE_2, (1, 16, 4, 4), 1),
        ("ToyCar", TABLE_2, (3, 16, 6, 6), 2.2e-16),
        ("ToyConveyor", TABLE_2, (1, 16, 6, 1), 2.2e-16),
        ("gearbox", TABLE_2, (1, 16, 4, 4), 1),
    ],
)
def test_protopnets_layers_are_those_of_the_reports_tables(machine, layers, prototypes, offset):
    network = network_of("protopnet", 157, machine=machine)
    shapes = output_shapes(network, nn.Conv2d | nn.MaxPool2d, lambda: network.score(batch_of(random(1, 157, 128))))
    assert [(height, length, depth) for depth, height, length in shapes] == layers
    assert {layer.kernel_size for layer in network.layers if isinstance(layer, nn.Conv2d)} == {(5, 5)}
    assert network.prototypes.shape == prototypes
    assert load_recipe("protopnet").applied(EDITIONS["2020"], machine).features.offset == offset


def test_the_l2_convolution_is_the_brute_force_distance():
    maps, prototypes = random(2, 3, 5, 6), random(4, 3, 2, 3, seed=1)
    distances = l2_convolution(maps, prototypes)
    assert distances.shape == (2, 4, 4, 4)
    for item, prototype, row, column in itertools.product(*map(range, distances.shape)):
        patch = maps[item, :, row : row + 2, column : column + 3]
        expected = sum((a - b) ** 2 for a, b in zip(patch.flatten(), prototypes[prototype].flatten(), strict=True))
        assert distances[item, prototype, row, column].item() == pytest.approx(expected.item(), rel=1e-5)


@torch.no_grad()
def test_a_projected_prototype_is_the_nearest_real_training_patch():
    network, whole = network_of("protopnet", 157, machine="ToyCar"), batch_of(random(6, 157, 128))
    nearest = network.distances(whole).amin(dim=(0, 2, 3))
    before = network.prototypes.clone()
    network.project(lambda: (Batch(*(None if t is None else t[i : i + 2] for t in whole)) for i in (0, 2, 4)))
    every_patch = patches(network.feature_maps(whole), 6, 6)
    for prototype, (clip, _, row, column) in zip(network.prototypes, network.origins, strict=True):
        torch.testing.assert_close(prototype, every_patch[clip, row, column])
    torch.testing.assert_close((network.prototypes - before).square().sum(dim=(1, 2, 3)), nearest)


@torch.no_grad()
@pytest.mark.parametrize("recipe", ["protopnet", "deep-svdd"])
def test_a_network_that_ignores_its_input_is_reported(recipe):
    network, batches = network_of(recipe, 157), lambda: iter([batch_of(random(6, 157, 128))])
    network.finish(batches)
    network.layers[0].weight.zero_()
    with pytest.raises(CollapseError, match="collapsed"):
        network.finish(batches)


@torch.no_grad()
def test_deep_svdd_has_one_fixed_centre_and_no_biases():
    network, batch = network_of("deep-svdd", 157, machine="ToyCar"), batch_of(random(4, 157, 128))
    network.begin(lambda: iter([batch]))
    torch.testing.assert_close(network.prototypes[0], network.feature_maps(batch).mean(dim=0))
    assert network.prototypes.shape == (1, 16, 8, 9)
    assert not network.prototypes.requires_grad
    assert not [name for name, _ in network.named_parameters() if "bias" in name]


@torch.no_grad()
def test_the_classifiers_scores_are_the_published_formulas_and_do_not_tie():
    network = network_of("lenet-mixup", 64, 3)
    batch = batch_of(random(3, 64, 128), torch.eye(3))
    own = network(batch).double().softmax(dim=1).diagonal()
    torch.testing.assert_close(network.score(batch), -own.log(), rtol=1e-5, atol=0)
    torch.testing.assert_close(network.log_odds(batch).double(), ((1 - own) / own).log(), rtol=1e-5, atol=0)
    network.head.bias[0] = 200
    confident = network.score(batch._replace(classes=torch.eye(3)[[0, 0, 0]]))
    assert len(set(confident.tolist()) - {0}) == 3


def test_a_test_clip_may_be_of_any_class_that_its_group_allows():
    names = [("fan", 0, "source"), ("fan", 0, "target"), ("fan", 1, "source"), ("pump", 0, "source")]
    classes = [ClassName(*name, "") for name in names]
    groups = [Group("fan", 0), Group("fan", 0, "target"), Group("fan", 1, "target")]
    assert possible_classes(classes, groups).tolist() == [[1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]]


@torch.no_grad()
def test_the_autoencoders_covariances_are_centred_within_each_batch():
    network = network_of("dense-ae", 5, size=4)
    batches = [batch_of(random(8, 5, 4, seed=seed) + seed)._replace(is_target=torch.arange(8) < 3) for seed in (0, 1)]
    network.finish(lambda: iter(batches))
    for covariance, rows, windows in (
        (network.source_covariance, slice(3, 8), 10),
        (network.target_covariance, slice(3), 6),
    ):
        frames = [network.residual(batch)[rows].flatten(0, 1) for batch in batches]
        torch.testing.assert_close(covariance, sum(some.T.cov() * (len(some) - 1) for some in frames) / (windows - 1))


@torch.no_grad()
def test_the_multibranch_shapes_are_the_specified_ones():
    network, samples = network_of("multibranch-adacos", 160_000, 5, size=1), random(1, 160_000)
    spectrum, *spectrograms = network.branches
    assert output_shapes(spectrum, nn.Conv2d, lambda: spectrum(samples)) == [(128, 1, 1247), (128, 1, 37), (128, 1, 6)]
    assert [branch.spectrogram(samples).shape[1:] for branch in spectrograms] == [(1251, 125), (313, 500), (79, 1997)]
    assert [branch.head[1].in_features // 128 for branch in spectrograms] == [4, 16, 63]
    assert network.embed(batch_of(samples[:, :, None])).shape == (1, 512)
    assert not [name for name, _ in network.named_parameters() if "bias" in name]
    window = torch.hann_window(1024)
    stft = torch.stft(samples, 1024, 512, window=window, pad_mode="constant", return_complex=True).abs() / window.norm()
    torch.testing.assert_close(spectrograms[1].spectrogram(samples), stft[:, 13:].transpose(1, 2), atol=1e-4, rtol=1e-4)


def test_sub_cluster_adacos_is_its_formula():
    head, embeddings, labels = (
        SubClusterAdaCos(sub_clusters=4).build(8, 3),
        random(2, 8),
        torch.tensor([[1, 0, 0], [0, 0.3, 0.7]]),
    )
    cosines = torch.cosine_similarity(embeddings[:, None], head.centres[None], dim=2)
    weights = (math.sqrt(2) * math.log(11) * cosines).exp().view(2, 3, 4).sum(dim=2)
    expected = -(labels * (weights / weights.sum(dim=1, keepdim=True)).log()).sum(dim=1).mean()
    torch.testing.assert_close(head(embeddings, labels), expected)


def test_adacos_stays_finite_on_perfectly_separable_classes():
    head, embeddings = SubClusterAdaCos().build(4, 4), nn.Parameter(torch.eye(4))
    optimiser = torch.optim.SGD([embeddings, *head.parameters()], lr=1)
    for _ in range(1000):
        optimiser.zero_grad()
        (loss := head(embeddings, torch.eye(4))).backward()
        optimiser.step()
    assert 0 <= loss.item() < 0.1


def test_exchanged_features_carry_their_donors_labels():
    identity = torch.eye(40)
    torch.manual_seed(0)
    embeddings, labels = exchange_features([identity] * 3, identity)
    untouched = labels[:, :40].sum(dim=1) == 1
    assert 10 < untouched.sum() < 30
    assert torch.equal(embeddings[:, :40], identity)
    assert torch.equal(embeddings[untouched], identity.repeat(1, 3)[untouched])
    torch.testing.assert_close(labels[~untouched, 40:], embeddings[~untouched] / 3)


@pytest.mark.parametrize("rate", [0, 0.1, 0.95])
def test_lenets_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout, ones = QuickDropout(rate), torch.ones(33, 7, 31, 31).to(memory_format=torch.channels_last)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.04)
    assert dropout.eval()(ones).equal(ones)
