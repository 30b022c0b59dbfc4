"""Gathering what the page shows, and filling in its template."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import jinja2

from dcase_asd.challenge.editions import Group, Section
from dcase_asd.detectors.records import AnyRecord, DetectorRecord
from dcase_asd.errors import UserError
from dcase_asd.evaluation import tables
from dcase_asd.evaluation.coverage import group_name
from dcase_asd.evaluation.records import LabelledScores, Leaderboard, SystemResult, TestSet
from dcase_asd.html_report.charts import Axis, Chart, distribution_chart, learning_chart, roc_chart
from dcase_asd.html_report.media import Media, clip_media
from dcase_asd.html_report.mistakes import Mistake, worst_mistakes
from dcase_asd.progress import Progress

_MOST_SYSTEMS_IN_DETAIL = 8  # the style sheet has this many colours
_MOST_CLIPS = 112  # with picture and sound, which keeps the page under 20 MB
_MOST_MISTAKES_OF_A_KIND = 3


class Example(NamedTuple):
    mistake: Mistake
    threshold: float | None
    audio_file: Path | None  # None for systems from outside the workspace


class Detail(NamedTuple):
    """One system on one machine type."""

    place: int
    system: SystemResult
    distributions: list[Chart]
    examples: list[Example]
    has_room_for_examples: bool


class MachineSection(NamedTuple):
    name: str
    roc_charts: list[Chart]
    details: list[Detail]


def render_page(board: Leaderboard, progress: Progress) -> str:
    shown = board.systems[:_MOST_SYSTEMS_IN_DETAIL]
    machines = sorted({machine for system in board.systems for machine in system.machines})
    counts = _mistakes_to_show(len(shown), len(machines))
    details = [_details(board.test_set, place, system, counts[place]) for place, system in enumerate(shown)]
    sections = [
        MachineSection(name, _roc_charts(board.test_set, name, shown), [own[name] for own in details if name in own])
        for name in machines
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dcase_asd.html_report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = tables.percent
    return environment.get_template("page.html").render(
        board=board,
        title=tables.title(board.test_set),
        score_header=tables.score_header(board.test_set),
        row_name=tables.row_name,
        ranking=tables.ranking_table(board),
        footnotes=list(tables.footnotes(board)),
        score_axis=_score_axis(board),
        shown=shown,
        machines=sections,
        learning=[(system, charts) for system in shown if (charts := _learning_charts(system))],
        media=_media([example for own in details for detail in own.values() for example in detail.examples], progress),
    )


def _mistakes_to_show(systems: int, machines: int) -> list[int]:
    """How many of each kind for each system on a machine type. The best system gets one even past the budget."""
    share, rest = divmod(max(1, _MOST_CLIPS // (2 * machines)), systems)
    return [min(_MOST_MISTAKES_OF_A_KIND, share + (place < rest)) for place in range(systems)]


def _score_axis(board: Leaderboard) -> Axis:
    """Spans every score and interval of the leaderboard."""
    values = [value for system in board.systems for value in (system.official_score, *(system.interval or ()))]
    values += [published.official_score for published in board.published]
    return Axis("", min(values) - 0.005, max(values) + 0.005, 160)


def _files(system: SystemResult, machine: str) -> list[LabelledScores]:
    """Charts and examples show a system's first seed."""
    return [section.clips for section in system.runs[0].sections if section.group.machine == machine]


def _roc_charts(test_set: TestSet, machine: str, systems: Sequence[SystemResult]) -> list[Chart]:
    curves: dict[Group, dict[int, tuple[str, LabelledScores]]] = {}
    for place, system in enumerate(systems):
        for clips in _files(system, machine):
            curves.setdefault(clips.group, {})[place] = (system.name, clips)
    return [roc_chart(group_name(test_set.edition, group), own) for group, own in curves.items()]


def _details(test_set: TestSet, place: int, system: SystemResult, count: int) -> dict[str, Detail]:
    """By machine type."""
    run = system.runs[0].run
    thresholds = {key: threshold.value for key, threshold in run.thresholds().items()} if run else {}

    def example(mistake: Mistake) -> Example:
        clips = run.dataset.test_clips(test_set.part)[mistake.group] if run else []
        file = next((run.dataset.file(clip) for clip in clips if run and clip.name == mistake.name), None)
        return Example(mistake, thresholds.get(Section.of(mistake.group)), file)

    details = {}
    for machine in system.machines:
        files = _files(system, machine)
        width = 220 if len({clips.group.section for clips in files}) > 1 else 700  # pixels
        distributions = [
            distribution_chart(group_name(test_set.edition, Group(*key)), list(own), thresholds.get(key), width)
            for key, own in groupby(files, lambda clips: Section.of(clips.group))
        ]
        examples = list(map(example, worst_mistakes(files, count)))
        details[machine] = Detail(place, system, distributions, examples, count > 0)
    return details


def _learning_charts(system: SystemResult) -> list[Chart]:
    def charts(name: str, model: AnyRecord) -> Iterator[Chart]:
        if not isinstance(model, DetectorRecord):
            for number, member in enumerate(model.members, 1):
                yield from charts(f"{name}, member {number}", member)
        elif model.history:
            yield learning_chart(name, model.history)

    run = system.runs[0].run
    return [chart for scope, model in (run.models() if run else {}).items() for chart in charts(scope.name, model)]


def _media(examples: Sequence[Example], progress: Progress) -> Mapping[Path, Media]:
    files = list(dict.fromkeys(example.audio_file for example in examples if example.audio_file))
    media, unreadable = {}, []
    with progress.task("Drawing spectrograms", len(files)) as task:
        for done, file in enumerate(files, 1):
            try:
                media[file] = clip_media(file)
            except UserError:
                unreadable.append(file)
            task.update(done)
    if unreadable:
        progress.note(
            f"The report has no sound for {len(unreadable)} clips that cannot be read, such as {unreadable[0]}. "
            "If the data has moved, run dcase-asd prepare with its new place."
        )
    return media
