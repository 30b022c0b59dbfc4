"""Checking one system's folder: its label, and that it has exactly the edition's files."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import cast

from dcase_asd.challenge.editions import Edition, Group
from dcase_asd.challenge.locations import Location
from dcase_asd.challenge.names import FileKind, evaluation_clip_names, file_name
from dcase_asd.challenge.submission.check_meta import check_meta
from dcase_asd.challenge.submission.check_rows import check_agreement, check_csv
from dcase_asd.challenge.submission.faults import Fault, placed
from dcase_asd.challenge.submission.layout import LABEL, MAX_SYSTEMS, TASK, USUAL_TEAM_LABEL, meta_name, required_files
from dcase_asd.challenge.system_files import parse_file_name
from dcase_asd.support.errors import listing


def check_system(folder: PurePosixPath, files: Mapping[str, Location], edition: Edition) -> Iterator[Fault]:
    """`files` are those directly in `folder`, by name."""
    label = folder.name or "<label>"
    if folder.name:
        yield from placed(folder, _check_label(label))
    metas = [name for name in files if name.lower().endswith((".yaml", ".yml"))]
    meta = meta_name(label) if meta_name(label) in metas else next(iter(metas), None)
    if meta is None:
        yield Fault("error", f"lacks {meta_name(label)}.", str(folder))
    else:
        if meta != meta_name(label):
            yield Fault("error", f"must be named {meta_name(label)}, after its folder.", str(folder / meta))
        yield from placed(folder / meta, check_meta(files[meta], label, edition))
    faults, found = _match_names(folder, [name for name in files if name != meta], edition)
    yield from faults
    yield from placed(folder, _check_presence(found, edition))
    scores: dict[Group, dict[str, float]] = {}
    for official, (kind, group) in required_files(edition).items():
        if name := found.get(official):
            faults, values = check_csv(files[name], kind, evaluation_clip_names(edition, group))
            if kind == "anomaly_score":
                scores[group] = values
            else:
                faults += check_agreement(scores.get(group, {}), values)
            yield from placed(folder / name, faults)


def _check_label(label: str) -> Iterator[Fault]:
    match = LABEL.fullmatch(label)
    if match is None:
        yield Fault("error", f"is not named by a label: <Lastname>_<Institute>_{TASK}_<1 to {MAX_SYSTEMS}>.")
    elif not USUAL_TEAM_LABEL.fullmatch(match["team"]):
        yield Fault("warning", "has an unusual label. The safe signs in its parts are A-Z, a-z, 0-9 and hyphens.")


def _match_names(folder: PurePosixPath, names: list[str], edition: Edition) -> tuple[list[Fault], dict[str, str]]:
    """The faults, and the file that stands for each required one, be it misnamed."""
    required = required_files(edition)
    by_lower_case = {name.lower(): name for name in required}
    faults, found = [], {name: name for name in names if name in required}
    for name in names:
        if name in required:
            continue
        official = by_lower_case.get(_official_spelling(name, edition).lower())
        if official and official not in found:
            found[official] = name
            fault = _misnamed(name, official, edition)
        elif edition.counts_stray_files and name.startswith("anomaly_score_"):
            fault = Fault("error", "is not one of the edition's files, but the evaluator would take it. Remove it.")
        else:
            fault = Fault("warning", f"is no part of a submission for {edition.name}.")
        faults.append(fault._replace(where=str(folder / name)))
    return faults, found


def _misnamed(name: str, official: str, edition: Edition) -> Fault:
    if name == official.replace("_test.csv", ".csv") and not edition.test_suffix_verified:
        return Fault("warning", "lacks the `_test` before `.csv` that the public evaluator looks for.")
    hint = " Letter case counts." if name.lower() == official.lower() else ""
    return Fault("error", f"must be named {official}.{hint}")


def _official_spelling(name: str, edition: Edition) -> str:
    parsed = parse_file_name(name) or parse_file_name(name.lower())
    return file_name(cast(FileKind, parsed.kind), edition, parsed.group) if parsed else name


def _check_presence(found: Mapping[str, str], edition: Edition) -> Iterator[Fault]:
    required = required_files(edition)
    groups = {required[name][1] for name in found}
    missing = [name for name in required if name not in found]
    if not found:
        yield Fault("error", f"has none of the files of the {edition.name} evaluation set, such as {missing[0]}.")
        return
    if halves := [name for name in missing if required[name][1] in groups]:
        yield Fault("error", f"needs a score file and a decision file together, and lacks {listing(halves)}.")
    if absent := [name for name in missing if required[name][1] not in groups]:
        yield Fault("incomplete", f"lacks {len(absent)} of its {len(required)} files: {listing(absent)}.")
