"""Joining a score file with the truth by clip name, never by position."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from dcase_asd.challenge.editions import DOMAINS, Group
from dcase_asd.challenge.ground_truth import Label, clip_key
from dcase_asd.challenge.locations import Location
from dcase_asd.evaluation.records import LabelledScores
from dcase_asd.support.errors import UserError, bulleted, listing

Value = TypeVar("Value")


def labelled_scores(
    group: Group, labels: Mapping[str, Label], scores: Mapping[str, float], decisions: Mapping[str, bool] | None
) -> LabelledScores:
    """The clips that have a label. Each must have a score; one without a verdict has raised no alarm."""
    names = sorted(labels)
    domains = [labels[name].domain for name in names]
    return LabelledScores(
        group=group,
        names=names,
        anomalous=np.array([labels[name].anomalous for name in names], dtype=bool),
        domains={key: np.array([domain == key for domain in domains]) for key in (*DOMAINS, None) if key in domains},
        scores=np.array([scores[name] for name in names], dtype=np.float64),
        decisions=None if decisions is None else np.array([decisions.get(name, False) for name in names], dtype=bool),
    )


def under_true_names(
    values: Mapping[str, Value], labels: Mapping[str, Label], aliases: Mapping[str, str], file: Location, truth: str
) -> Mapping[str, Value]:
    """A file's values under the names of `labels`, which its rows must match one to one. `truth` is their origin."""
    if values.keys() == labels.keys():
        return values
    true_names = {**aliases, **{clip_key(name): name for name in labels}}
    renamed = [true_names.get(clip_key(name), name) for name in values]
    faults = {
        "missing": sorted(labels.keys() - set(renamed)),
        "extra": [name for name in renamed if name not in labels],
        "repeated": [name for name, count in Counter(renamed).items() if count > 1],
    }
    if any(faults.values()):
        lines = (f"{len(names)} {kind}: {listing(names, 4)}" for kind, names in faults.items() if names)
        raise UserError(bulleted(f"{file} must have one row for each clip in {truth}. Correct these rows:", lines))
    return dict(zip(renamed, values.values(), strict=True))
