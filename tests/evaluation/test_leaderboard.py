import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console
from typer.testing import CliRunner

from dcase_asd.challenge.editions import Group
from dcase_asd.cli import leaderboard as terminal
from dcase_asd.cli.app import app
from dcase_asd.commands.evaluate import evaluate
from dcase_asd.evaluation.exports import as_csv, as_latex, as_markdown, export
from dcase_asd.evaluation.tables import section_table
from dcase_asd.support.errors import UserError
from tests.evaluation.made_up import write_system


def fan_system(name, **options):
    return write_system(Path("systems", name), 2022, machines=["fan"], count=200, **options)


def test_a_lead_is_clear_only_if_it_is_more_than_noise():
    for seed, (name, skill) in enumerate({"good": 2.0, "fair": 1.0, "alike": 1.0}.items()):
        fan_system(name, skill=skill, seed=seed)
    first, second, last = evaluate("systems").systems
    assert (first.name, first.lead.over, first.lead.significant) == ("good", second.name, True)
    assert (second.lead.significant, last.lead) == (False, None)


def test_pairing_finds_a_lead_that_is_smaller_than_either_interval():
    fan_system("plain", skill=1.0)
    fan_system("nudged", skill=1.1)
    nudged, plain = evaluate("systems").systems
    assert nudged.lead.significant
    assert nudged.interval.low < plain.official_score < nudged.official_score < plain.interval.high


def test_an_interval_is_as_wide_as_the_spread_over_fresh_test_sets_and_ignores_other_systems():
    for seed in range(30):
        fan_system(f"draw{seed}", seed=seed)
    rows = {row.name: row for row in evaluate("systems").systems}
    widths = [row.interval.high - row.interval.low for row in rows.values()]
    assert np.mean(widths) == pytest.approx(3.92 * np.std([row.official_score for row in rows.values()]), rel=0.25)
    assert evaluate("systems/draw0").systems[0].interval == rows["draw0"].interval


def test_2020_ranks_by_mean_rank_over_machine_types_and_not_by_the_score():
    machines = ["fan", "pump", "valve"]
    write_system(Path("systems/steady"), 2020, machines=machines, skill=1.0)
    write_system(Path("systems/spiky"), 2020, machines=machines, skill={"fan": 0.7, "pump": 0.7, "valve": 9})
    steady, spiky = evaluate("systems", intervals=False).systems
    assert (steady.name, steady.rank, spiky.rank) == ("steady", 1, 2)
    assert (steady.mean_rank, spiky.mean_rank) == pytest.approx((4 / 3, 5 / 3))
    assert steady.official_score < spiky.official_score


def test_a_partial_system_is_marked_and_not_ranked_however_well_it_scores():
    write_system(Path("systems/whole"), 2022)
    write_system(Path("systems/some"), 2022, machines=["fan"], skill=9)
    board = evaluate("systems")
    assert [(row.name, row.rank, row.partial, row.lead) for row in board.systems] == [
        ("whole", 1, False, None),
        ("some", None, True, None),
    ]
    assert "some is not ranked: it lacks ToyCar, ToyTrain" in " ".join(board.notes)
    assert [row.name for row in evaluate("systems", machines=["FAN"]).systems if row.rank] == ["some", "whole"]


def test_published_figures_appear_only_beside_the_complete_data():
    system = write_system(Path("system"), 2026, count=200)
    assert [row.name for row in evaluate(system, intervals=False).published] == ["Baseline Mahalanobis", "Baseline MSE"]
    assert evaluate(system, machines=["fan"], intervals=False).published == ()
    write_system(system, 2026, machines=["fan"], count=199)
    board = evaluate(system, intervals=False)
    assert (board.complete, board.published) == (False, ())
    assert "fan section 00 (199)" in board.notes[0]


def test_json_is_all_that_is_printed_and_lists_only_measured_systems():
    write_system(Path("systems/weak"), 2026, count=200, skill=0.5)
    write_system(Path("systems/strong"), 2026, count=200, skill=2)
    arguments = ["evaluate", "systems", "--json", "--export", "board.md", "--result-csv", "results"]
    printed = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    strong, weak = printed["systems"]
    assert (strong["name"], weak["name"], len(printed["published"])) == ("strong", "weak", 2)
    assert strong["interval"][0] < strong["official_score"] < strong["interval"][1] < 1
    assert strong["machines"]["fan"]["pauc"] == next(s["pauc"] for s in strong["sections"] if s["machine"] == "fan")
    assert "Baseline MSE (published)" in Path("board.md").read_text(encoding="utf-8")
    assert f"official score,,{weak['official_score']}\n" in Path("results/weak_result.csv").read_text()


@pytest.mark.parametrize("year", [2020, 2026])
def test_no_figure_or_name_is_cut_at_80_columns(monkeypatch, year):
    for name in ("lenet-mixup+epochs=8", "[bold]second"):
        write_system(Path("systems", name), year, count=200, seed=len(name))
    board, screen = evaluate("systems"), io.StringIO()
    monkeypatch.setattr(terminal, "console", lambda: Console(file=screen, width=80, markup=False))
    terminal.print_leaderboard(board, by_machine=True)
    assert "\N{HORIZONTAL ELLIPSIS}" not in screen.getvalue()
    for row in board.systems:
        lines = screen.getvalue().splitlines()
        assert any(row.name in line and f"{100 * row.official_score:.2f}" in line for line in lines)


def systems_with_seeds():
    """`seeded` is written as NTT's baseline writes its seeds. `single` is better on the fan alone."""
    machines = ["fan", "valve"]
    write_system(Path("systems/single"), 2023, machines=machines, skill={"fan": 4, "valve": 0})
    Path("systems/seeded").mkdir()
    for seed in range(3):
        for file in write_system(Path(f"seed{seed}"), 2023, machines=machines, seed=seed + 1, skill=1.5).iterdir():
            name = re.sub(r"(fan|valve)(.*)\.csv", rf"DCASE2023T2\1\2_seed{seed}.csv", file.name)
            file.rename(Path("systems/seeded", name))
    return evaluate("systems")


def test_a_paper_table_sets_systems_against_machine_types_with_the_spread_over_seeds(cli):
    board = systems_with_seeds()
    seeded, single = board.systems
    fans = [evaluate("systems/seeded", machines=["fan"], intervals=False).systems[0].seed_scores]
    cell, best = f"{100 * np.mean(fans):.1f} ±{100 * np.std(fans, ddof=1):.1f}", single.machines["fan"].official_score
    assert re.search(rf"seeded.* {cell} ", cli("evaluate", "systems", "--by-machine").out)
    assert f" {cell} |" in as_markdown(board, by_machine=True)
    assert f"**{100 * best:.1f}**" in as_markdown(board, by_machine=True)
    assert cell.replace("±", r"$\pm$") in as_latex(board, by_machine=True)
    assert rf"\textbf{{{100 * best:.1f}}}" in as_latex(board, by_machine=True)
    assert f"{100 * seeded.lead.interval.low:.1f} to {100 * seeded.lead.interval.high:.1f}" in as_markdown(board)


def test_the_table_by_section_marks_the_weakest_section_and_the_lowest_auc():
    system = fan_system("one", skill=3)
    weak = write_system(Path("weak"), 2022, machines=["fan"], count=200, skill=0.2)
    for file in weak.glob("*section_01*"):
        file.replace(system / file.name)
    board = evaluate(system)
    table = section_table(board.test_set, board.systems, "fan")
    figures = board.systems[0].sections[Group("fan", 1)]
    lowest = "AUC source" if figures.auc_source < figures.auc_target else "AUC target"
    assert table.marked == {(1, "Score"), (1, lowest)}
    assert table.cells.loc[1, "False alarms target"] == f"{100 * figures.false_alarm_rate_target:.1f}"


def test_names_stay_text_in_every_export():
    fan_system("=A1 50%_[b]&{x}")
    board = evaluate("systems")
    [row] = csv.DictReader(io.StringIO(as_csv(board).decode()))
    assert (row["name"], float(row["official_score"])) == ("'=A1 50%_[b]&{x}", board.systems[0].official_score)
    assert r"=A1 50%\_\[b\]\&{x}" in as_markdown(board)
    assert r"=A1 50\%\_{[}b]\&\{x\}" in as_latex(board)


def test_an_unknown_export_format_names_the_known_ones():
    with pytest.raises(UserError, match=r"\.csv, \.md, \.tex, \.json"):
        export(evaluate(fan_system("one"), intervals=False), "board.xlsx")
