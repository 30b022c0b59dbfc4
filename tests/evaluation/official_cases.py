"""Small made-up systems and labels, whose results from the official evaluators are in `official_results/`.

They have tied scores, classes of unequal size, and a section without any alarm. `random.random` gives the same numbers
in every version of Python. To renew a result after a change here, call `write_case`, copy the files of `ground_truth`
into a checkout of the edition's evaluator in place of its own, and run it with `system` as a team's folder.
"""

import random
from pathlib import Path

from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.challenge.names import ClipName, anonymous_clip_name, file_name, group_stem, labelled_clip_name
from dcase_asd.support.files import write_atomically

MACHINES = {
    "2020": ["fan", "ToyCar"],
    "2021": EDITIONS["2021"].machines,  # its evaluator takes half their number for the sections of each domain
    "2022": ["bearing", "fan"],
    "2023": ["ToyDrone", "bandsaw", "shaker"],
    "2024": ["HairDryer", "RoboticArm", "ToothBrush"],
}


def write_case(folder: Path, year: str) -> Path:
    """Writes `system` and `ground_truth` side by side, and returns the former."""
    edition, draw = EDITIONS[year], random.Random(int(year)).random
    files: dict[str, list[str]] = {}
    groups = [group for machine in MACHINES[year] for group in edition.groups("eval") if group.machine == machine]
    for position, group in enumerate(groups):
        if edition.domains == "none" and group.machine not in files.setdefault("ground_truth/eval_data_list.csv", []):
            files["ground_truth/eval_data_list.csv"].append(group.machine)
        for index in range(37 + position):
            anomalous, is_target = draw() < 0.4, draw() < 0.45
            score = round(draw() + draw() + 0.5 * anomalous + 0.2 * is_target, 1)
            domain = group.domain or (("source", "target")[is_target] if edition.domains == "hidden" else None)
            labelled = labelled_clip_name(edition, ClipName(group.section, domain, "test", anomalous, ""), index)
            values = {f"system/{file_name('anomaly_score', edition, group)}": score}
            if edition.domains == "none":
                values["ground_truth/eval_data_list.csv"] = f"{labelled},{int(anomalous)}"
            else:
                values[f"system/{file_name('decision_result', edition, group)}"] = int(score > 1.3 and position != 1)
            truth = {
                "ground_truth_data": int(anomalous),
                "ground_truth_domain": int(is_target),
                "ground_truth_attributes": labelled.removesuffix(".wav"),
            }
            for kind in edition.ground_truth_folders:
                values[f"ground_truth/{kind}/ground_truth_{group_stem(edition, group)}.csv"] = truth[kind]
            for name, value in values.items():
                files.setdefault(name, []).append(f"{anonymous_clip_name(edition, group, index)},{value}")
    for name, lines in files.items():
        write_atomically(folder / name, "\n".join(lines) + "\n")
    return folder / "system"
