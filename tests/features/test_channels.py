import numpy as np
import pytest
from scipy import signal

from dcase_asd import UserError, run
from dcase_asd.data.dataset import Segment
from dcase_asd.features.channels import cancel_far, read_signal
from dcase_asd.features.log_mel import LogMel
from tests.helpers import tone, write_audio


def test_noise_that_the_far_microphone_hears_is_removed():
    random = np.random.default_rng(0)
    machine, noise = random.standard_normal((2, 80001)).astype(np.float32) * np.float32([[0.01], [0.05]])
    room = np.r_[np.zeros(5), 0.8, 0.3, -0.2].astype(np.float32)
    near, far = machine + signal.convolve(noise, room)[: len(noise)], 0.1 * machine + noise

    def decibels_of_error(estimate):
        return 10 * np.log10(np.square(estimate - machine).mean() / np.square(machine).mean())

    assert decibels_of_error(near) > 10
    assert decibels_of_error(cancel_far(near, far)) < -10


@pytest.mark.parametrize("samples", [1600, 16000, 16384])
def test_a_silent_far_channel_leaves_the_near_one_as_it_is(samples):
    near = tone(500, samples / 16000).astype(np.float32)
    assert cancel_far(near, np.zeros_like(near)) == pytest.approx(near, abs=1e-6)


@pytest.mark.parametrize("gain", [1, 0.5])
def test_identical_channels_do_not_turn_into_silence_unnoticed(gain):
    path = write_audio("twin.wav", np.column_stack([tone(500), gain * tone(500)]))
    with pytest.raises(UserError, match=r"twin\.wav: its channels are the same.*cancel_far=false"):
        read_signal(Segment(path), LogMel(cancel_far=True))


@pytest.mark.parametrize(
    ("year", "recipe", "cancels"), [(2026, "twfr-gmm", True), (2025, "twfr-gmm", False), (2026, "dense-ae", False)]
)
def test_the_new_recipes_cancel_in_two_channel_editions(tiny_data, year, recipe, cancels):
    trained = run(recipe, year, tiny_data(year, machines=["fan"]), epochs=1).run
    assert [model.recipe["features"]["cancel_far"] for model in trained.models().values()] == [cancels]
    assert bool(trained.system.description.front_end) == cancels


def test_cancelling_finds_more_faults_in_simulated_near_and_far_mixtures(tiny_data):
    data = tiny_data(2026, machines=["fan", "sliderEmu"], training_clips=30, test_clips=60, seconds=1)
    run("spectral-knn", 2026, data, settings=["features.cancel_far=false"])
    ranked = run("spectral-knn", 2026).leaderboard.systems
    assert [system.name for system in ranked] == ["spectral-knn", "spectral-knn+cancel_far=false"]
