"""The rule that turns windows into events."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import predict
from dcase_asd.data.samples import Block
from dcase_asd.data.windowing import Windowing
from dcase_asd.monitoring.alarm_rule import alarm_rule
from dcase_asd.monitoring.events import EventFinder, Heard
from dcase_asd.monitoring.stretches import stretches
from dcase_asd.monitoring.verdicts import Window
from tests.helpers import event_times, hum, tone


def healthy(count, seed=0, correlation=0.0):
    noise = np.random.default_rng(seed).standard_normal(count)
    for number in range(1, count):
        noise[number] = correlation * noise[number - 1] + np.sqrt(1 - correlation**2) * noise[number]
    return 1 + 0.1 * noise


def found(rule, scores):
    finder = EventFinder(rule)
    for number, score in enumerate(scores):
        finder.add(Heard(Window(10.0 * number, 10.0 * number + 10, score, 1.13, score > 1.13, None, None, None), score))
    finder.finish()
    return [(event.start // 10, event.end // 10) for event in finder.events]


RULE = alarm_rule(healthy(360), 0.05, 10, 1)


@pytest.mark.parametrize(
    ("scores", "events"),
    [([2], [(3, 4)]), ([1.5], []), ([1.25] * 6, [(3, 9)]), ([1.45, 1] * 4, [(3, 10)]), ([1.1] * 500, [])],
    ids=["far", "odd", "weak", "comes and goes", "drift"],
)
def test_one_far_window_is_an_event_and_weaker_evidence_adds_up(scores, events):
    assert found(RULE, [1] * 3 + scores + [1] * 9) == events


def test_a_few_odd_training_windows_do_not_raise_the_bar():
    odd = alarm_rule(np.r_[healthy(360), 3, 5, 4, 4], 0.05, 10, 1)
    assert (odd.far, odd.for_a_minute) == pytest.approx((RULE.far, RULE.for_a_minute), rel=0.03)


@pytest.mark.parametrize(("wanted", "correlation"), [(1, 0), (20, 0), (5, 0.7)])
def test_a_healthy_machine_keeps_to_the_wanted_rate(wanted, correlation):
    rule = alarm_rule(healthy(3000, 1, correlation), 0, 10, wanted)
    per_day = len(found(rule, healthy(5 * 8640, 2, correlation))) / 5
    assert wanted / 10 <= per_day <= 2 * wanted
    assert per_day <= 2 * rule.alarms_per_day


def test_a_short_training_promises_little():
    assert alarm_rule(healthy(40), 0, 10, 1).alarms_per_day > 5


def test_a_level_that_drifts_a_little_is_no_event(model):
    assert (
        predict(hum(100) * 10 ** (np.linspace(0, 1.8, 1_600_000) / 20), rate=16000, model=model)[0].verdict == "normal"
    )


@pytest.mark.parametrize("start", [10, 10.2, 10.5, 10.9])
@pytest.mark.parametrize("decibels", [-10, 8])
def test_a_change_of_level_is_one_event_wherever_it_falls(model, start, decibels):
    sound = hum(30)
    sound[round(start * 16000) :][:160_000] *= 10 ** (decibels / 20)
    (event,) = predict(sound, rate=16000, model=model)[0].events
    assert (event.kind, round(event.decibels)) == ("level", decibels)
    assert (event.start, event.end) == pytest.approx((start, start + 10), abs=1)


def test_a_fault_shows_while_the_level_is_off_and_a_loud_one_is_of_the_kind_sound(model):
    (clip,) = predict(hum(30, faults=[(12, 15)]) * 2, rate=16000, model=model)
    assert [(one.start, one.end) for one in clip.events if one.kind == "sound"] == [(12, 15)]
    (clip,) = predict(np.r_[hum(10), tone(200, 5, noise=0.1), hum(10, 2)], rate=16000, model=model)
    assert (event_times(clip), clip.events[0].kind) == ([(10, 15)], "sound")


@pytest.mark.parametrize("seed", range(40))
def test_stretches_cover_a_recording_hold_no_dropout_and_ignore_its_blocks(seed):
    random, rate = np.random.default_rng(seed), 1000
    sound = random.uniform(0.1, 1, (random.integers(2000, 20_000), 1)).astype(np.float32)
    for start in random.integers(len(sound) - 100, size=random.integers(5)):
        sound[start : start + random.integers(40, 3000)] = 0

    def cut(borders):
        blocks = [Block(first / rate, sound[first:stop], rate) for first, stop in pairwise([0, *borders, len(sound)])]
        return list(stretches(Path("x"), blocks, Windowing(1, 1.5), has_gaps=False))

    whole = cut([])
    assert (whole[0].start, whole[-1].end) == (0, pytest.approx(len(sound) / rate, abs=0.051))
    assert all(one.start < other.start <= one.end + 0.002 for one, other in pairwise(whole))
    for start, end, segment, _ in whole:
        if segment:
            np.testing.assert_equal(segment.sound[0], sound[round(start * rate) : round(end * rate)])
            assert segment.sound[0].all()
    in_blocks = cut(np.unique(random.integers(1, len(sound), 30)).tolist())
    np.testing.assert_allclose([one[:2] for one in in_blocks], [one[:2] for one in whole], atol=0.02)


def test_allowing_more_alarms_lowers_the_limit():
    strict, lax = (alarm_rule(healthy(100), 0, 1, rate) for rate in (1, 500))
    assert lax.limit < strict.limit
    assert 1 < strict.alarms_per_day < lax.alarms_per_day  # 100 s of sound cannot promise one a day
