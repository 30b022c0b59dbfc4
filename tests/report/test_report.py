import base64
import html
import io
import json
import re
import shutil
import subprocess

import pytest
import soundfile
from typer.testing import CliRunner

from dcase_asd.challenge.editions import Group
from dcase_asd.challenge.ground_truth import Label
from dcase_asd.cli.app import app
from dcase_asd.data.synthetic import generate
from dcase_asd.errors import UserError
from dcase_asd.evaluation.matching import labelled_scores
from dcase_asd.html_report.charts import distribution_chart
from dcase_asd.html_report.mistakes import worst_mistakes
from dcase_asd.steps.evaluate import evaluate
from dcase_asd.steps.prepare import prepare
from dcase_asd.steps.report import report
from dcase_asd.steps.score import threshold
from dcase_asd.steps.train import train
from tests.evaluation.made_up import write_system

# Loads the page in a frame, and writes what the browser made of it into the title.
PROBE = """<iframe src="preloading.html" width="1200"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.title = JSON.stringify({
    pictures: all("img").map(image => image.naturalHeight),
    playable: all("audio").map(audio => audio.readyState >= audio.HAVE_CURRENT_DATA && audio.duration > 0.4),
    lengths: all("path.line").map(path => path.getTotalLength()),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
};
</script>"""


def clips(section, normal, anomalous, threshold=None):
    scores = {f"normal {value}": value for value in normal} | {f"fault {value}": value for value in anomalous}
    labels = {name: Label(name.startswith("fault"), None) for name in scores}
    decisions = None if threshold is None else {name: score > threshold for name, score in scores.items()}
    return labelled_scores(Group("fan", section), labels, scores, decisions)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds generated data, a workspace with a barely trained autoencoder, and its page."""
    folder = tmp_path_factory.mktemp("report")
    data = generate(folder / "data", 2023, machines=["fan"], parts=["dev"], training_clips=20, seconds=0.5)
    prepare(2023, data, workspace=folder / "workspace")
    train("dense-ae", epochs=2, device="cpu", workspace=folder / "workspace")
    threshold(device="cpu", workspace=folder / "workspace")
    report(workspace=folder / "workspace", output=folder / "page.html")
    return folder


def test_the_page_shows_the_results_and_refers_to_nothing_outside_itself(folder):
    page = (folder / "page.html").read_text(encoding="utf-8")
    [system] = evaluate(workspace=folder / "workspace").systems
    [limit] = system.runs[0].run.thresholds().values()
    for text in (f"{100 * system.official_score:.2f}", f"threshold {limit.value:.4g}", "synthetic", "line validation"):
        assert text in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    sound = re.search(r'data:audio/mpeg;base64,([^"]+)', page)[1]
    assert soundfile.info(io.BytesIO(base64.b64decode(sound))).duration == pytest.approx(0.5, abs=0.15)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_chromium_draws_the_charts_and_pictures_and_can_play_the_sound(folder):
    (folder / "preloading.html").write_bytes((folder / "page.html").read_bytes().replace(b'"none"', b'"auto"'))
    (folder / "probe.html").write_text(PROBE)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--allow-file-access-from-files"]
    command = ["chromium", *options, f"--user-data-dir={folder / 'profile'}", "--dump-dom", folder / "probe.html"]
    dump = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<title>(.*)</title>", dump)[1]))
    assert (set(seen["pictures"]), set(seen["playable"]), seen["overflows"]) == ({128}, {True}, False)
    assert len(seen["lengths"]) == 4  # the interval, the ROC curve and two learning curves
    assert min(seen["lengths"]) > 0


def test_the_page_is_written_without_sound_if_the_data_has_moved(folder, tmp_path):
    (folder / "data").rename(tmp_path / "moved")
    try:
        page = report(workspace=folder / "workspace", output=tmp_path / "page.html").read_text(encoding="utf-8")
    finally:
        (tmp_path / "moved").rename(folder / "data")
    assert 'class="example"' in page
    assert "<audio" not in page


def test_outside_systems_get_a_page_in_which_their_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_system(tmp_path / "systems" / "<img src=x> & {{ 1 }}", 2020, machines=["fan", "pump"])
    write_system(tmp_path / "systems" / "partial", 2020, machines=["pump"])
    CliRunner().invoke(app, ["report", "systems"], catch_exceptions=False)
    page = (tmp_path / "report-2020-dev.html").read_text(encoding="utf-8")
    assert "&lt;img src=x&gt; &amp; {{ 1 }}" in page
    assert "<img" not in page


def test_only_a_web_page_can_be_overwritten(tmp_path):
    with pytest.raises(UserError, match=r"must end with \.html"):
        report(output=tmp_path / "report.pdf")


def test_the_worst_mistakes_are_wrong_decisions_compared_by_rank_across_sections():
    files = [clips(0, [1, 2, 3, 9], [2.5, 8], threshold=5), clips(1, [100, 200], [50, 900], threshold=500)]
    assert [mistake.name for mistake in worst_mistakes(files, 2)] == ["fault 50", "fault 2.5", "normal 9"]
    assert worst_mistakes([clips(0, [1, 2], [3])], 2) == []


@pytest.mark.parametrize("scores", [([0], [0]), ([1, 2, 3, 4, 5], [6, 1e30]), ([1e9], [1e9 + 1e-6])])
def test_a_chart_keeps_the_threshold_in_view_whatever_the_scores(scores):
    chart = distribution_chart("fan", [clips(0, *scores)], threshold=scores[0][0], width=200)
    assert 0 < chart.x.place(scores[0][0]) < chart.x.length
    assert 2 <= len(chart.x.ticks()) <= 6
