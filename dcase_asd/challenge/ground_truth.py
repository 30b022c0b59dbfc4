"""The true labels of test clips: from the organisers' files, or from the names of development clips."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from dcase_asd.challenge.csv_text import filled_rows, read_rows
from dcase_asd.challenge.editions import Domain, Edition, Group, Rules
from dcase_asd.challenge.locations import Location, files_in
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.challenge.score_files import read_decisions
from dcase_asd.challenge.system_files import FileName, likely_editions, parse_file_name
from dcase_asd.support.errors import UserError, bulleted, listing

Value = TypeVar("Value")

_LABELS, _DOMAINS, _LABELLED_NAMES = _FOLDERS = ("ground_truth_data", "ground_truth_domain", "ground_truth_attributes")


class Label(NamedTuple):
    anomalous: bool
    domain: Domain | None


@dataclass(frozen=True)
class GroundTruth:
    origin: str
    labels: dict[Group, dict[str, Label]]  # by clip name
    # From the `clip_key` of a labelled name to the anonymous name; NTT's baseline renames the evaluation clips.
    aliases: dict[Group, dict[str, str]] = field(default_factory=dict)


def clip_key(name: str) -> str:
    """What is left of an official clip name without its folder, case and extension."""
    return re.split(r"[/\\]", name)[-1].strip().lower().removesuffix(".wav")


def where_to_get(edition: Edition) -> str:
    """The next step for someone without the edition's ground truth."""
    if not edition.evaluator:
        return (
            "The organisers publish the labels after the challenge. Pass their evaluator's folder with --ground-truth."
        )
    if record := edition.ground_truth_record:
        source = f"{record.archive} from https://zenodo.org/records/{record.id} (for {edition.evaluator})"
    else:
        source = f"a copy of https://github.com/{edition.evaluator}"
    return f"The organisers publish the labels after the challenge: get {source}, and pass it with --ground-truth."


def labels_from_names(names: Iterable[str], rules: Rules, group: Group, origin: object) -> dict[str, Label]:
    """A development test clip's name tells its label and its domain."""
    labels, faults = {}, []
    for name in names:
        found = _group_and_label(clip_key(name), rules, group.machine)
        if found is None:
            faults.append(f"{name}: not the name of a labelled test clip of {rules.name}")
        elif found[0] != group:
            faults.append(f"{name}: belongs to another section or domain")
        else:
            labels[name] = found[1]
    if faults:
        raise UserError(bulleted(f"{origin} must list its development clips by their official names:", faults, 8))
    return labels


def read_ground_truth(path: Path, edition: Edition) -> GroundTruth:
    """From a list of clips, or from a folder or zip that holds such a list or an evaluator's folders."""
    if path.is_file() and path.suffix.lower() != ".zip":
        return _read_list(path, edition)
    if not path.exists():
        raise UserError(f"{path} does not exist. {where_to_get(edition)}")
    root = path.resolve().parent if path.resolve().name in _FOLDERS else path
    if (root / _LABELS).is_dir():  # whatever else lies beside the evaluator's folders need not be searched
        found: dict[PurePosixPath, Location] = {
            PurePosixPath(folder, file.name): file for folder in _FOLDERS for file in (root / folder).glob("*.csv")
        }
        return _read_among(found, path, edition)
    with files_in(path) as files:
        return _read_among(files, path, edition)


def _read_among(files: Mapping[PurePosixPath, Location], origin: Path, edition: Edition) -> GroundTruth:
    folders: dict[PurePosixPath, dict[FileName, str]] = {}
    for path in files:
        name = parse_file_name(path.name)
        if name and name.kind == "ground_truth" and path.parent.name not in (_DOMAINS, _LABELLED_NAMES):
            folders.setdefault(path.parent, {})[name] = path.name
    fitting = [folder for folder, names in folders.items() if all(name.fits(edition) for name in names)]
    if len(fitting) > 1:
        raise UserError(f"{origin} holds ground truth in several folders: {listing(fitting)}. Pass one of them.")
    if fitting:
        truth = GroundTruth(str(origin), {})
        for name, text in folders[fitting[0]].items():
            _add_group(truth, files, fitting[0] / text, name.group, edition)
        return truth
    list_names = ("eval_data_list.csv", f"eval_data_list_{edition.name}.csv")
    if lists := [file for path, file in files.items() if path.name.lower() in list_names]:
        return _read_list(lists[0], edition)
    others = [other.name for names in folders.values() for other in likely_editions(names)]
    holds = f"holds the ground truth of {listing(others)}, not" if others else "holds no ground truth"
    raise UserError(f"{origin} {holds} of {edition.name}. {where_to_get(edition)}")


def _add_group(
    truth: GroundTruth, files: Mapping[PurePosixPath, Location], path: PurePosixPath, group: Group, edition: Edition
) -> None:
    anomalous = read_decisions(files[path])
    domains: dict[str, Domain | None] = dict.fromkeys(anomalous, group.domain)
    if edition.domains == "hidden":
        domain_file = files.get(path.parent.parent / _DOMAINS / path.name)
        if domain_file is None:
            raise UserError(f"{truth.origin} lacks {_DOMAINS}/{path.name}. {where_to_get(edition)}")
        domains = {name: "target" if is_target else "source" for name, is_target in read_decisions(domain_file).items()}
        if unpaired := sorted(domains.keys() ^ anomalous.keys()):
            raise UserError(f"{files[path]} and {domain_file} differ in the clips {listing(unpaired)}. Get both again.")
    truth.labels[group] = {name: Label(anomalous[name], domains[name]) for name in anomalous}
    names_file = files.get(path.parent.parent / _LABELLED_NAMES / path.name)
    if names_file is not None and _LABELLED_NAMES in edition.ground_truth_folders:
        rows = filled_rows(read_rows(names_file)[0])
        truth.aliases[group] = {clip_key(row[1]): row[0] for _, row in rows if len(row) > 1}


def _read_list(file: Location, edition: Edition) -> GroundTruth:
    """A line with a machine type, then a line for each of its clips: anonymous name, labelled name, perhaps 0 or 1."""
    if edition.domains == "hidden" and _LABELLED_NAMES not in edition.ground_truth_folders:
        raise UserError(
            f"{file} is not used: the {edition.name} label lists in circulation are wrong for about half the clips of "
            f"ToyCar and ToyTrain. Only the evaluator's {_LABELS} and {_DOMAINS} are right. {where_to_get(edition)}"
        )
    machines = {machine.lower(): machine for machine in edition.sections["eval"]}
    truth, machine = GroundTruth(str(file), {}), None
    for line, row in filled_rows(read_rows(file)[0]):
        name, *rest = (text.strip() for text in row)
        if not rest and name.lower() in machines:
            machine = machines[name.lower()]
            continue
        if machine is None and not parse_clip_name(name, edition):
            continue  # a title or a header
        found = _group_and_label(clip_key(rest[0]), edition, machine) if machine and rest else None
        if found is None or edition.part_of(found[0].machine, found[0].section) != "eval":
            raise UserError(
                f"{file}, line {line}: '{name[:80]}' is neither an evaluation machine type of {edition.name} nor one "
                f"of its clips with a labelled name. {where_to_get(edition)}"
            )
        group, label = found
        labels = truth.labels.setdefault(group, {})
        if name in labels:
            raise UserError(f"{file}, line {line}: {name} is repeated. Get the file again.")
        if rest[1:] and rest[1].removesuffix(".0") != str(int(label.anomalous)):
            raise UserError(f"{file}, line {line}: '{rest[1][:40]}' is not the label of {rest[0]}. Get the file again.")
        labels[name] = label
        truth.aliases.setdefault(group, {})[clip_key(rest[0])] = name
    if not truth.labels:
        raise UserError(f"{file} is not a list of the evaluation clips of {edition.name}. {where_to_get(edition)}")
    return truth


def _group_and_label(name: str, rules: Rules, machine: str) -> tuple[Group, Label] | None:
    clip = parse_clip_name(name, rules)
    if clip is None or clip.anomalous is None or clip.split == "train":
        return None
    if clip.domain is None and rules.domains != "none":
        return None
    return rules.group(machine, clip.section, clip.domain), Label(clip.anomalous, clip.domain)


def under_true_names(
    values: Mapping[str, Value], labels: Mapping[str, object], aliases: Mapping[str, str], file: Location, truth: str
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
