"""A run's results as pandas frames, one row for each clip."""

from collections.abc import Sequence

import pandas as pd

from dcase_asd.challenge.editions import PARTS, Section
from dcase_asd.challenge.score_files import read_decisions, read_scores
from dcase_asd.commands.runs.work import Request
from dcase_asd.data.dataset import Clip
from dcase_asd.support.options import takes
from dcase_asd.workspace.run import Run

_COLUMNS = ["machine", "section", "domain", "attributes", "part", "split", "name", "anomalous"]


@takes(Request)
def score_frame(request: Request) -> pd.DataFrame:
    """The up-to-date scores of a trained run's test clips, with any decisions. Nothing is written."""
    run, machines = _run(request)
    clips, scores, decisions = [], [], []
    for part in PARTS:
        files = run.files(part)
        for group, path in files.scores.items():
            own = run.dataset.test_clips(part)[group] if group.machine in machines else []
            values, decided = (
                read_scores(path),
                read_decisions(files.decisions[group]) if group in files.decisions else {},
            )
            clips += own
            scores += [values[clip.name] for clip in own]
            decisions += [decided.get(clip.name) for clip in own]
    return clip_frame(clips).assign(score=scores, decision=pd.array(decisions, "boolean"))


@takes(Request)
def held_out_frame(request: Request) -> pd.DataFrame:
    """The scores of normal training clips under models that were not fitted on them. Nothing is written."""
    run, machines = _run(request)
    scores = {(Section.of(one), one.name): one.score for model in run.models().values() for one in model.held_out}
    clips = [
        c
        for c in run.dataset.clips
        if c.split == "train" and c.machine in machines and (Section.of(c), c.name) in scores
    ]
    return clip_frame(clips).assign(score=[scores[Section.of(clip), clip.name] for clip in clips])


def clip_frame(clips: Sequence[Clip]) -> pd.DataFrame:
    frame = pd.DataFrame(clips, columns=Clip._fields)
    frame["attributes"] = frame["label"].where(frame["label"] != "", frame["attributes"])
    return frame[_COLUMNS].astype({"anomalous": "boolean"})


def _run(request: Request) -> tuple[Run, list[str]]:
    dataset = request.store.dataset_to_evaluate(request.year)
    run = request.lookup(dataset).trained_run()
    return run, dataset.choose_machines(request.machines)
