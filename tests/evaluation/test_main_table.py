"""Systems by editions: from `evaluate` and `sweep`, in each format."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from statistics import harmonic_mean, stdev

import pandas as pd
import pytest

import dcase_asd as asd
from dcase_asd.evaluation.records import Column
from tests.conftest import unavailable
from tests.evaluation.made_up import write_evaluator_folders, write_system

YEARS = [2020, 2022, 2023]
GMM = {"name": "gmm", "features": {"kind": "log-mel", "bands": 8}, "scorer": {"kind": "gmm", "components": 2}}


@pytest.fixture
def editions(tiny_data):
    Path("gmm.yaml").write_text(json.dumps(GMM))
    for year in YEARS:
        machines = ["fan", "ToyTank"] if year == 2023 else ["fan"]
        asd.prepare(year, tiny_data(year, f"audio/{year}", machines=machines, parts=["dev", "eval"], test_clips=12))


def test_each_cell_is_that_editions_result_and_a_system_that_has_not_run_has_a_gap(editions, cli):
    asd.sweep(["gmm.yaml"], seeds=[0, 1, 2])
    asd.run("twfr-gmm", 2022)
    frame = asd.leaderboard_frame(asd.evaluate(years=YEARS, exports=["t.csv", "t.json", "t.md"])).set_index("name")
    single = {
        f"{year} {part}": asd.evaluate(year=year, recipes="gmm", part=part, ground_truth=f"audio/{year}/ground_truth")
        for year in YEARS
        for part in ("dev", "eval")
    }
    results = {column: board.systems[0] for column, board in single.items()}
    assert frame.loc["gmm", [*results]].tolist() == [one.official_score for one in results.values()]
    assert frame.loc["gmm", "All"] == pytest.approx(harmonic_mean(one.official_score for one in results.values()))
    by_seed = [harmonic_mean(scores) for scores in zip(*(one.seed_scores for one in results.values()), strict=True)]
    assert frame.loc["gmm", "All spread"] == pytest.approx(stdev(by_seed))
    assert frame.loc["twfr-gmm", [*results, "All dev", "All"]].dropna().index.tolist() == ["2022 dev", "2022 eval"]
    assert pd.read_csv("t.csv", index_col="name")["All"].tolist() == pytest.approx(frame["All"].tolist(), nan_ok=True)
    assert json.loads(Path("t.json").read_text())["systems"][1]["scores"]["2020 dev"] is None
    for text in (Path("t.md").read_text("utf-8"), cli("evaluate", *(f"--year={year}" for year in YEARS)).out):
        assert f"{100 * frame.loc['gmm', 'All']:.1f} ±" in text
        assert re.search(r"twfr-gmm[ |]+\N{EN DASH}", text)


def test_rows_go_by_what_a_system_is_and_not_by_its_name_in_one_edition(editions):
    asd.run("gmm.yaml", 2022)
    Path("gmm.yaml").write_text(json.dumps(GMM).replace("8", "16"))
    for year in (2022, 2023):
        asd.run("gmm.yaml", year)
    rows = {row.name: [*map(str, row.cells)] for row in asd.evaluate(years=[2022, 2023], part="dev").systems}
    assert rows == {"gmm.v2": ["2022 dev", "2023 dev", "All dev"], "gmm": ["2022 dev"]}


def test_a_sweep_chooses_by_the_development_sets_and_shows_only_that_settings_evaluation_scores(editions, cli):
    arguments = ["--recipe=gmm.yaml", "--set=features.bands=2,4,16", "--against=gmm+bands=2"]
    printed = cli("sweep", *arguments, "--export=table.json").out
    everything = asd.sweep(["gmm.yaml"], settings=["features.bands=2,4,16"], all_eval=True)
    frame = asd.leaderboard_frame(everything.table).set_index("name")
    assert (everything.best, frame["All eval"].count()) == (frame["All dev"].idxmax(), 3)
    assert f"Best on the development data: {everything.best}" in printed
    table = json.loads(Path("table.json").read_text())
    assert [row["name"] for row in table["systems"] if row["scores"]["2022 eval"]] == [everything.best]
    assert {len(board["systems"]) for board in table["leaderboards"] if board["part"] == "eval"} == {1}
    assert sum(bool(row["scores"]["All dev"]["lead"]) for row in table["systems"]) == 2


@pytest.mark.parametrize("against", ["gmm+bands=3", "gmm", "twfr-gmm", "gmm+bands=2@0", "gmm.yaml", "gmm.yaml@0"])
def test_a_sweep_refuses_a_system_to_compare_with_before_it_trains(editions, against):
    with pytest.raises(asd.UserError, match="--against"):
        asd.sweep(["gmm.yaml"], settings=["features.bands=2,4"], against=against)
    assert not [*Path("dcase-workspace").rglob("*.safetensors")]


@pytest.mark.parametrize("against", ["gmm", "gmm.yaml"])
def test_a_sweep_compares_with_the_only_system_of_a_recipe(editions, against):
    result = asd.sweep(["gmm.yaml", "twfr-gmm"], [2022], settings=["features.bands=4"], against=against)
    assert result.table.against == "gmm+bands=4"


@pytest.mark.parametrize("against", ["gmm.yaml", "./gmm.yaml"])
def test_a_sweep_compares_with_a_recipe_as_its_file_has_it(editions, against):
    assert asd.sweep(["gmm.yaml"], [2022], settings=["features.bands=4,8"], against=against).table.against == "gmm"


def test_a_sweep_tells_why_the_system_to_compare_with_has_failed(editions):
    result = asd.sweep(["gmm.yaml"], [2022], settings=["features.channel=0,3"], against="gmm+channel=3")
    assert [job.settings for job in result.failures] == [("features.channel=3",)]
    assert "channel" in next(iter(result.failures.values()))


@pytest.fixture
def outside():
    for year in (2023, 2024):
        write_evaluator_folders(Path(f"truth/dcase{year}_evaluator"), year, count=200)
        for seed, (name, skill) in enumerate({"base": 1.0, "twin": 1.0, "<b>$5_a&b$" + "+x=1" * 12: 1.5}.items()):
            for part in ("dev", "eval"):
                write_system(Path(f"results/{year}/{name}"), year, part, count=200, skill=skill, seed=year + 9 * seed)
    return asd.evaluate("results", years=[2023, 2024], ground_truth="truth", against="base")


def test_leads_are_tested_on_each_test_set_and_overall_and_published_rows_stand_below(outside):
    strong, *others = outside.systems
    twin = next(row for row in others if row.name == "twin")
    assert [cell.lead.significant for cell in strong.cells.values()] == [True] * 7
    assert [cell.lead.significant for cell in twin.cells.values()] == [False] * 7
    alone = asd.evaluate("results/2024", year=2024, against="base").systems[0].against
    assert strong.cells[Column("2024", "dev")].lead == alone
    published = {row.name: row.cells for row in outside.published}
    assert published["ASDKit EAT with LoRA"][Column("2023", "eval")].score == 0.7204
    assert [*map(str, published["Each year's winner"])] == ["2023 eval", "2024 eval"]
    assert "&lt;b&gt;$5_a&amp;b$" in outside._repr_html_()
    with pytest.raises(asd.UserError, match="Did you mean 'base'"):
        asd.evaluate("results", years=[2023, 2024], against="bsae")


def test_the_latex_fits_a_page_with_two_columns(outside):
    if not shutil.which("pdflatex"):
        unavailable("pdflatex")
    asd.evaluate("results", years=[2023, 2024], ground_truth="truth", against="base", exports="a.tex", by_machine=True)
    asd.evaluate("results/2024", year=2024, against="base", exports="b.tex", by_machine=True)
    Path("paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
        r"Text\input{a}\clearpage Text\input{b}\end{document}"
    )
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, check=True).stdout
    assert not re.search("Overfull|too large", log)


def test_a_system_that_leads_by_rank_and_is_clearly_behind_on_score_is_no_noise(cli):
    machines = ["fan", "pump", "valve"]
    write_system(Path("systems/steady"), 2020, machines=machines, count=200, skill=2)
    write_system(
        Path("systems/uneven"), 2020, machines=machines, count=200, skill={"fan": 2.2, "pump": 2.2, "valve": 0}
    )
    assert re.search(r"uneven over steady +-\d+\.\d clear", cli("evaluate", "systems").out)


def test_in_a_notebook_results_and_predictions_are_tables(editions):
    formatter = pytest.importorskip("IPython.core.formatters").HTMLFormatter()
    outcome, clip = asd.run("gmm.yaml", 2022), min(Path("audio/2022/dev_data/fan/test").iterdir())
    predictions = asd.predict(shutil.copy(clip, clip.with_name(f"{clip.stem}&b.wav")), year=2022)
    for shown, text in [
        (outcome, "gmm"),
        (outcome.leaderboard, "gmm"),
        (predictions, "&amp;b"),
        (predictions[0], "&amp;b"),
    ]:
        assert re.search(f"<td>[^<]*{text}", formatter(shown))
