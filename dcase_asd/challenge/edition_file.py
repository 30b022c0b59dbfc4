"""Editions that this release does not know: their assumed rules, and the file in which a user corrects them."""

from pathlib import Path

import yaml

from dcase_asd.challenge.editions import EDITIONS, Edition
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.yaml_files import checked, read_yaml

LATEST = max(EDITIONS.values(), key=lambda edition: edition.name)

_KEYS = {
    "name": "The year.",
    "sections": "The section numbers of each machine type, in the development and in the evaluation set.",
    "domains": "none, known (a test clip's name tells its domain, as in 2021) or hidden. It also fixes the metric.",
    "section_word": "section, or id as in 2020.",
    "channels": "With 2, recipes with cancel_far: auto take the second channel for a microphone far from the machine.",
    "evaluation_counts": "The clips of an evaluation score file, where they are not 200.",
    "numbered_from_one": "Machine types whose evaluation clips start at 0001.",
    "ranking": "harmonic-mean, or mean-rank as in 2020.",
    "submits_decisions": "Whether a submission has decision files.",
    "extra_description_keys": "Keys of meta.yaml beyond those of every year.",
    "extra_complexity_keys": "The same for system.complexity, such as MACS.",
    "result_keys": "The development results that meta.yaml gives for each machine type.",
}
_RESULT_KEYS = {key for edition in EDITIONS.values() for key in edition.result_keys}
_UNVERIFIED = {"test_suffix_verified": False, "meta_verified": False}


def assumed_edition(year: str) -> Edition:
    """The latest known rules, with no machine types yet."""
    rules = LATEST.model_dump(include=set(_KEYS) - {"sections", "channels", "evaluation_counts", "numbered_from_one"})
    return Edition(**rules | _UNVERIFIED | {"name": year, "origin": "assumed", "sections": {"dev": {}, "eval": {}}})


def read_edition(path: Path, year: int | str | None = None) -> Edition:
    """Keys that the file leaves out follow the latest known rules."""
    values = read_yaml(path)
    if not isinstance(values, dict) or not str(values.get("name", year)).isdecimal():
        raise UserError(f"{path} is not an edition file: expected 'key: value' lines, with the year as 'name'.")
    name = str(values.get("name", year))
    if year is not None and name != str(year):
        raise UserError(f"{path} describes {name}, but --year is {year}.")
    if others := sorted(map(str, values.keys() - _KEYS.keys())):
        raise UserError(f"{path} has the unknown key(s) {listing(others)}. Known keys: {listing(_KEYS, 20)}.")
    edition = checked(Edition, assumed_edition(name).model_dump() | values | {"name": name, "origin": "user"}, path)
    if not set(edition.result_keys) <= _RESULT_KEYS:
        raise UserError(f"{path}: result_keys must be among {listing(sorted(_RESULT_KEYS), 20)}.")
    return edition


def edition_yaml(edition: Edition) -> str:
    values = edition.model_dump(mode="json")
    lines = [
        f"# The rules that dcase-asd uses for {edition.name}. They are not the organisers': compare them with the",
        "# challenge's web page, correct what differs, and pass this file with --edition.",
    ]
    for key, meaning in _KEYS.items():
        style = None if values[key] and isinstance(values[key], list | dict) else False
        lines += [
            "",
            f"# {meaning}",
            yaml.safe_dump({key: values[key]}, default_flow_style=style, allow_unicode=True).rstrip(),
        ]
    return "\n".join(lines) + "\n"


def assumptions(edition: Edition) -> str:
    parts = (f"{part}: {listing(machines, 20) or 'none yet'}" for part, machines in edition.sections.items())
    return (
        f"This release does not know the rules of {edition.name}. From the data: {'; '.join(parts)}; "
        f"domains {edition.domains}; {edition.channels} channel(s); the number of evaluation clips. "
        f"Assumed as in {LATEST.name}: the metric, the names of the score files, and the layout of a submission."
    )
