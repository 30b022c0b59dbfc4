"""Gathering what the page shows, and filling in its template."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jinja2

from dcase_asd.challenge.editions import Group
from dcase_asd.evaluation import tables
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.evaluation.records import Interval, LabelledScores, Leaderboard, TestSet
from dcase_asd.evaluation.report import spectrograms
from dcase_asd.evaluation.report.axes import Axis
from dcase_asd.evaluation.report.charts import Chart, roc_chart
from dcase_asd.evaluation.report.details import SystemDetail, system_detail
from dcase_asd.evaluation.report.media import Sound, media_of
from dcase_asd.evaluation.text_tables import CORRECTION, TextTable, percent
from dcase_asd.support.progress import Progress
from dcase_asd.workspace.cache import ReadOnlyCache

_MOST_SYSTEMS_IN_DETAIL = 8  # the style sheet has this many colours
_MOST_CLIPS = 168  # with picture and sound, which keeps the page under 20 MB
_MOST_MISTAKES_OF_A_KIND = 3


class MachinePart(NamedTuple):
    """The part of the page under one machine type."""

    name: str
    sections: TextTable
    roc_charts: list[Chart]
    systems: list[SystemDetail]


class Bar(NamedTuple):
    """A value and its interval in per cent, drawn beside a table's row."""

    style: str  # a CSS class
    value: float
    ends: list[float]  # empty without an interval

    @classmethod
    def of(cls, style: str, value: float, interval: Interval | None = None) -> "Bar":
        return cls(style, 100 * value, [100 * end for end in interval or ()])


def render_page(board: Leaderboard, cache: ReadOnlyCache, progress: Progress) -> str:
    shown = board.systems[:_MOST_SYSTEMS_IN_DETAIL]
    names = sorted({machine for system in shown for machine in system.machines})
    counts = _mistakes_to_show(len(shown), len(names))
    details = [system_detail(board.test_set, place, system, counts[place], cache) for place, system in enumerate(shown)]
    places = list(enumerate(board.systems))
    scores = [Bar.of(f"system-{place}", system.official_score, system.interval) for place, system in places]
    scores += [Bar.of("published", published.official_score) for published in board.published]
    leads = [
        Bar.of(f"system-{place}", one.difference, one.interval) for place, one in tables.shown_leads(board).items()
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dcase_asd.evaluation.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    return environment.get_template("page.html").render(
        board=board,
        title=tables.title(board.test_set),
        score_header=tables.score_header(board.test_set),
        ranking=tables.ranking_table(board),
        score_bars=scores,
        score_axis=_axis_for(scores),
        lead_tables=list(tables.lead_tables(board)),
        lead_bars=leads,
        lead_axis=_axis_for([*leads, Bar.of("", 0)]),
        comparison_tables=list(_comparison_tables(board)),
        machine_lead_tables=list(tables.machine_lead_tables(board)),
        correction=CORRECTION,
        footnotes=list(tables.footnotes(board)),
        details=details,
        machines=[_machine_part(board.test_set, name, details) for name in names],
        media=media_of(_sounds(details), progress),
        colours=spectrograms.COLOURS,
    )


def _comparison_tables(board: Leaderboard) -> Iterator[TextTable]:
    """Only a clear winner is marked."""

    def is_clear(row: int, column: str) -> bool:
        system = board.systems[row]
        return tables.is_clearly_best(board, system, column if column in system.machines else None)

    for table in tables.comparison_tables(board, digits=2):
        yield table._replace(marked=frozenset(cell for cell in table.marked if is_clear(*cell)))


def _mistakes_to_show(systems: int, machines: int) -> list[int]:
    """How many of each kind for each system on a machine type. The best system gets one even past the budget."""
    clips = 3  # a miss, the ordinary clip beside it, and a false alarm
    share, rest = divmod(max(1, _MOST_CLIPS // (clips * machines)), systems)
    return [min(_MOST_MISTAKES_OF_A_KIND, share + (place < rest)) for place in range(systems)]


def _axis_for(bars: Sequence[Bar]) -> Axis:
    return Axis.around("", [value for bar in bars for value in (bar.value, *bar.ends)], 150)


def _machine_part(test_set: TestSet, machine: str, details: Sequence[SystemDetail]) -> MachinePart:
    present = [detail for detail in details if machine in detail.machines]
    curves: dict[Group, dict[int, tuple[str, LabelledScores]]] = {}
    for detail in present:
        for file in detail.machines[machine].files:
            curves.setdefault(file.clips.group, {})[detail.place] = (detail.name, file.clips)
    charts = [roc_chart(group_name(test_set.rules, group), own) for group, own in curves.items()]
    sections = tables.section_table(test_set, [detail.system for detail in present], machine)
    return MachinePart(machine, sections, charts, present)


def _sounds(details: Sequence[SystemDetail]) -> Iterator[Sound]:
    rows = (row for detail in details for machine in detail.machines.values() for row in machine.example_rows)
    return (example.sound for row in rows for example in row if example.sound)
