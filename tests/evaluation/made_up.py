"""Score files and ground truth made of random numbers, in the official formats."""

from pathlib import Path

import numpy as np

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.names import ClipName, anonymous_clip_name, file_name, group_stem, labelled_clip_name
from dcase_asd.challenge.score_files import decisions_csv, scores_csv
from dcase_asd.support.files import write_atomically


def clips_of(edition, group, count):
    """(anonymous name, labelled name, anomalous, domain) for each clip; labels and domains alternate."""
    for index in range(count):
        domain = group.domain or (("source", "target")[index // 2 % 2] if edition.domains == "hidden" else None)
        labelled = labelled_clip_name(edition, ClipName(group.section, domain, "test", index % 2 == 1, ""), index)
        yield anonymous_clip_name(edition, group, index), labelled, index % 2 == 1, domain


def write_system(folder: Path, year, part="dev", *, machines=None, count=40, skill=1.0, seed=0, labelled=False):
    """`skill` is how many standard deviations anomalous clips score above normal ones; by machine type if a dict."""
    edition, random = EDITIONS[str(year)], np.random.default_rng(seed)
    for group in edition.groups(part):
        if machines is None or group.machine in machines:
            shift = skill[group.machine] if isinstance(skill, dict) else skill
            scores = {
                name if part == "dev" or labelled else anonymous: random.normal() + shift * anomalous
                for anonymous, name, anomalous, _ in clips_of(edition, group, count)
            }
            decisions = {name: score > shift / 2 for name, score in scores.items()}
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file_name("anomaly_score", edition, group)).write_bytes(scores_csv(scores))
            (folder / file_name("decision_result", edition, group)).write_bytes(decisions_csv(decisions))
    return folder


def write_evaluator_folders(folder: Path, year, *, machines=None, count=40):
    edition = EDITIONS[str(year)]
    for group in edition.groups("eval"):
        if machines is None or group.machine in machines:
            clips = list(clips_of(edition, group, count))
            columns = {
                "ground_truth_data": [int(anomalous) for _, _, anomalous, _ in clips],
                "ground_truth_domain": [int(domain == "target") for *_, domain in clips],
                "ground_truth_attributes": [labelled.removesuffix(".wav") for _, labelled, *_ in clips],
            }
            for name in edition.ground_truth_folders:
                rows = "".join(f"{clip[0]},{value}\n" for clip, value in zip(clips, columns[name], strict=True))
                (folder / name).mkdir(parents=True, exist_ok=True)
                (folder / name / f"ground_truth_{group_stem(edition, group)}.csv").write_text(rows)
    return folder


def write_list(path: Path, year, *, count=40):
    edition, lines = EDITIONS[str(year)], []
    for machine in edition.sections["eval"]:
        lines.append(machine)
        for group in edition.groups("eval"):
            for anonymous, labelled, anomalous, _ in clips_of(edition, group, count * (group.machine == machine)):
                lines.append(f"{anonymous},{labelled}" + (f",{int(anomalous)}" if edition.domains == "none" else ""))
    write_atomically(path, "\n".join(lines) + "\n")
    return path
