import base64
import io
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import soundfile

from dcase_asd import embed, evaluate, fuse, prepare, report, run, score, train
from dcase_asd.evaluation.exports import as_latex
from dcase_asd.support.errors import UserError
from tests.evaluation.made_up import write_evaluator_folders, write_system
from tests.helpers import modification_times


def page_of(*paths, **options):
    return report(*paths, **options).read_text(encoding="utf-8")


@pytest.fixture
def workspace(folder):
    """A copy that the test may change, as the default workspace."""
    return shutil.copytree(folder / "workspace", Path("dcase-workspace"))


def test_the_page_shows_the_results_and_refers_to_nothing_outside_itself(folder):
    page = (folder / "page.html").read_text(encoding="utf-8")
    for system in evaluate(workspace=folder / "workspace").systems:
        [limit] = system.runs[0].run.thresholds().values()
        assert f"{100 * system.official_score:.2f}" in page
        assert f"threshold {limit.value:.4g}" in page
    for text in ("synthetic", "line validation", "Recall target", "operating-point", "Ordinary normal clip"):
        assert text in page
    assert str(folder) not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    sound = re.search(r'data:audio/mpeg;base64,([^"]+)', page)[1]
    assert soundfile.info(io.BytesIO(base64.b64decode(sound))).duration == pytest.approx(0.5, abs=0.15)


def test_the_page_is_written_without_sound_if_the_data_has_moved(folder, tmp_path):
    (folder / "data").rename(tmp_path / "moved")
    try:
        page = page_of(workspace=folder / "workspace")
    finally:
        (tmp_path / "moved").rename(folder / "data")
    assert "Its sound could not be read" in page
    assert "Embeddings of fan" in page
    assert "<audio" not in page


def test_a_map_uses_what_the_cache_holds_and_the_page_says_how_to_get_the_others(workspace):
    assert "dcase-asd embed --recipe dense-ae+epochs=2 " in page_of()
    embed("dense-ae+epochs=2", output="embedded", device="cpu")
    fuse(["dense-ae+epochs=2", "spectral-knn"], name="both")
    page = page_of()
    assert page.count("<figcaption>Embeddings of fan") == 2
    assert "a fusion combines scores" in page
    shutil.rmtree(workspace / "cache")
    before = modification_times()
    assert page_of().count("the cache does not hold its embeddings") == 2
    assert (modification_times(), (workspace / "cache").exists()) == (before, False)


def test_a_system_whose_plugin_is_not_loaded_gets_all_but_its_map(workspace, monkeypatch):
    monkeypatch.setattr(
        "dcase_asd.evaluation.report.embedding_maps.load_model", Mock(side_effect=UserError("unknown kind"))
    )
    page = page_of()
    assert page.count("It may need a plug-in") == 2
    assert "<audio" in page


def test_stored_embeddings_get_a_map_and_no_sound(workspace):
    embed("spectral-knn", output="embedded")
    run("embedding-knn", 2023, "embedded", workspace="other")
    page = page_of(workspace="other")
    assert "Embeddings of fan" in page
    assert "stored embeddings, so there is no sound" in page


def test_nothing_is_called_a_false_alarm_before_there_are_decisions(tiny_data):
    prepare(2021, tiny_data(machines=["fan"], test_clips=12))
    train("twfr-gmm")
    score("twfr-gmm")
    page = page_of()
    assert "Normal clip with a high score" in page
    assert not re.search(r"False alarm|Missed fault|threshold -?\d", page)


def test_outside_systems_get_a_page_in_which_their_names_stay_text(cli):
    write_system(Path("systems", "<img src=x> & {{ 1 }}"), 2020, machines=["fan", "pump"])
    write_system(Path("systems", "partial"), 2020, machines=["pump"])
    assert cli("report", "systems").code == 0
    page = Path("report-2020-dev.html").read_text(encoding="utf-8")
    assert "&lt;img src=x&gt; &amp; {{ 1 }}" in page
    assert "<img" not in page


def test_outside_decisions_give_rates_and_no_path_of_the_author_is_passed_on(tmp_path):
    truth = write_evaluator_folders(tmp_path / "private" / "evaluator", 2022, machines=["fan"])
    system = write_system(tmp_path / "system", 2022, "eval", machines=["fan"])
    page = page_of(system, ground_truth=truth)
    assert "False alarms target" in page
    assert page.count('class="operating-point') == 3
    for text in (page, as_latex(evaluate(system, ground_truth=truth))):
        assert "Labels: evaluator." in text
        assert "private" not in text


def test_only_a_web_page_can_be_overwritten(tmp_path):
    with pytest.raises(UserError, match=r"must end with \.html"):
        report(output=tmp_path / "report.pdf")
