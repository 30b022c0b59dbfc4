"""The page's charts, captions and pictures, one by one."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from dcase_asd import report, run
from dcase_asd.challenge.editions import Group, Section
from dcase_asd.challenge.ground_truth import Label
from dcase_asd.detection.table import Row
from dcase_asd.detection.thresholds import Threshold, decide
from dcase_asd.evaluation.official import labelled_scores
from dcase_asd.evaluation.report import spectrograms
from dcase_asd.evaluation.report.axes import Axis
from dcase_asd.evaluation.report.charts import distribution_chart, learning_chart, roc_chart
from dcase_asd.evaluation.report.embedding_maps import principal_components
from dcase_asd.evaluation.report.examples import example_rows, worst_mistakes
from dcase_asd.evaluation.report.judged import JudgedFile
from dcase_asd.evaluation.report.media import Sound, media_of
from dcase_asd.networks.training.settings import Epoch
from dcase_asd.support.progress import SILENT
from tests.evaluation.made_up import write_system
from tests.helpers import tone, write_audio


def limit(value, target=None):
    return Threshold(value=value, rule="conformal", quantile=0.9, clips=9, target=target)


def judged(normal, anomalous, threshold=None, section=0, target=(), no_verdict=()):
    """All clips are of the source domain, but those named in `target` are judged by the other threshold."""
    scores = {f"normal {value}": value for value in normal} | {f"fault {value}": value for value in anomalous}
    labels = {name: Label(name.startswith("fault"), "source") for name in scores}
    decisions = threshold and {
        name: score > threshold.of_domain("target" if name in target else None).value
        for name, score in scores.items()
        if name not in no_verdict
    }
    clips = labelled_scores(Group("fan", section), labels, scores, decisions)
    rows = {
        name: Row(score, "target" if name in target else None, "it is silent" if name in no_verdict else None)
        for name, score in zip(clips.names, clips.scores, strict=True)
    }
    return JudgedFile(clips, threshold, {name: decide(row, threshold) for name, row in rows.items() if threshold})


def captions(file):
    return [[(one.heading, one.score) for one in row] for row in example_rows([file], 1, None, "dev")]


def test_the_worst_mistakes_are_wrong_decisions_compared_by_rank_across_sections():
    files = [judged([1, 2, 3, 9], [2.5, 8], limit(5)), judged([100, 200], [50, 900], limit(500), section=1)]
    assert [miss.file.clips.names[miss.clip] for miss in worst_mistakes(files, True, 2)] == ["fault 50", "fault 2.5"]
    assert [alarm.file.clips.names[alarm.clip] for alarm in worst_mistakes(files, False, 2)] == ["normal 9"]
    assert worst_mistakes([judged([1, 2], [3])], True, 2) == []


def test_a_miss_has_an_ordinary_clip_beside_it_and_each_clip_shows_its_own_threshold():
    file = judged([1, 2, 3, 6], [7, 20], limit(5, limit(8)), target=["fault 7"])
    assert captions(file) == [
        [("Missed fault", "score 7, target threshold 8"), ("Ordinary normal clip", "score 2, source threshold 5")],
        [("False alarm", "score 6, source threshold 5")],
    ]
    chart = distribution_chart("fan", [file])
    assert [name for _, name in chart.y_ticks] == ["source normal", "source anomalous", "source anomalous*"]
    lines = [mark.name for mark in chart.marks if mark.style == "threshold"]
    assert lines == ["source threshold 5", "source threshold 5", "target threshold 8"]


def test_a_clip_without_a_verdict_is_not_said_to_be_below_the_threshold():
    [[miss, _]] = captions(judged([1, 2], [9, 10], limit(5), no_verdict=["fault 9"]))
    assert miss == ("Anomalous clip without a verdict", "score 9")


def test_the_operating_point_is_where_the_decisions_lie():
    chart = roc_chart("fan", {0: ("one", judged([1, 2, 3, 9], [2.5, 8], limit(5)).clips)})
    assert chart.marks[-1].name == "one: 25.0 % false alarms, 50.0 % of the faults found"
    assert chart.marks[-1].path.startswith(f"M{chart.x.length // 4} {chart.height // 2}m-4 0a4 4")


@pytest.mark.parametrize("scores", [([0], [0]), ([1, 2, 3, 4, 5], [6, 1e30]), ([1e9], [1e9 + 1e-6])])
def test_a_chart_keeps_the_threshold_in_view_whatever_the_scores(scores):
    chart = distribution_chart("fan", [judged(*scores, limit(scores[0][0]))])
    assert 0 < chart.x.place(scores[0][0]) < chart.x.length
    assert 2 <= len(chart.x.ticks()) <= 6


def test_a_loss_that_keeps_halving_keeps_falling_on_its_chart():
    chart = learning_chart("fan", [Epoch(training_loss=2.0**-n, validation_loss=2.0**-n) for n in range(12)])
    heights = [float(point.split()[1]) for point in chart.marks[0].path.removesuffix("h0").split("L")]
    assert all(earlier - later > 9 for earlier, later in pairwise(heights))


@pytest.mark.parametrize("losses", [(3, 3), (1, 4.6), (2.1, 11), (1e-9, 1e9), (-1, 2), (0, 0)])
def test_any_losses_get_an_axis_with_ticks(losses):
    assert 2 <= len(learning_chart("fan", [Epoch(training_loss=losses[0], validation_loss=losses[1])]).y_ticks) <= 6


@pytest.mark.parametrize("kilohertz", ["0.5", "4"])
def test_a_tone_lies_at_its_tick_of_the_frequency_axis(kilohertz):
    levels = spectrograms.levels(tone(1000 * float(kilohertz)).astype(np.float32))
    [tick] = [at for at, text in spectrograms.axes(0.5, is_cut=False).y_ticks if text == kilohertz]
    assert levels.mean(axis=1).argmax() == pytest.approx(tick, abs=1.5)
    assert levels.max() == pytest.approx(20 * np.log10(0.2), abs=1)


def test_only_a_clips_own_stretch_of_a_long_file_is_shown():
    sound = Sound(Section("fan", 0), write_audio("long.wav", np.append(tone(200), np.zeros(24000))), 16000, 20000)
    media = media_of([sound], SILENT)[sound]
    assert (media.axes.x.high, media.decibels[1]) == (0.25, pytest.approx(-160))


def test_the_map_separates_clusters_whatever_the_units_of_other_bands():
    embeddings = np.random.default_rng(0).normal(size=(40, 2, 30)).astype(np.float32)
    embeddings[:20, 0] += 5
    embeddings[:, 1] *= 1000
    points, shares = principal_components(embeddings)
    assert abs(np.sign(points[:20, 0]).sum() - np.sign(points[20:, 0]).sum()) == 40
    assert 1 > shares[0] > shares[1] > 0


@pytest.mark.parametrize("values", [(0.99995, 0.99996), (-152_030, -151_990), (-152_000.01, -152_000), (1e-9, 3e-9)])
def test_ticks_differ_and_have_room_for_their_text(values):
    ticks = Axis.around("", values, 200).ticks()
    assert len({text for _, text in ticks}) == len(ticks) > 1
    assert all(after - before > 6.2 * len(text) for (before, text), (after, _) in pairwise(ticks))


def test_the_page_says_where_a_system_is_clearly_ahead_and_marks_no_lead_that_is_noise():
    write_system(
        Path("systems/first"),
        2023,
        machines=["fan", "slider", "valve"],
        skill={"fan": 3, "slider": 1, "valve": 0.5},
        count=200,
    )
    write_system(
        Path("systems/second"),
        2023,
        machines=["fan", "slider", "valve"],
        skill={"fan": 0, "slider": 1.02, "valve": 1.5},
        count=200,
    )
    page = report("systems").read_text("utf-8")
    leads = page.partition('class="leads"')[2].partition("</table>")[0]
    assert re.findall(r"(-?)\d+\.\d\d (clear|noise)", leads) == [("-", "clear"), ("", "noise"), ("", "clear")]
    heat_map = page.partition('<table class="heat-map">')[2].partition("</table>")[0]
    assert ["best" in cell for cell in heat_map.split("<td style")[1:]][1::4] == [False, False]
    assert "best" in heat_map.split("<td style")[1]
    radii = re.findall(r"operating-point[^>]*m-([\d.]+)", page)
    assert len(set(radii[2:4])) == 2  # on the slider, where they lie at one place


def test_learning_curves_follow_the_chosen_machine_types(tiny_data):
    run("dense-ae", 2023, tiny_data(2023), epochs=1)
    curves = report(machines=["fan"]).read_text("utf-8").partition('id="learning"')[2]
    assert re.findall("<figcaption>(.*?)</figcaption>", curves) == ["fan"]
