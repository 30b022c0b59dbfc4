"""Checking a meta.yaml. The organisers publish no schema, so only what every real file needs is an error."""

import re
from collections.abc import Iterator
from typing import Any

from dcase_asd.challenge.editions import Edition
from dcase_asd.challenge.locations import Location, read_bytes
from dcase_asd.challenge.submission.faults import Fault, Severity, unreadable
from dcase_asd.challenge.submission.layout import PLACEHOLDER
from dcase_asd.challenge.submission.meta import MAX_ABBREVIATION, description_keys
from dcase_asd.support import yaml_files
from dcase_asd.support.errors import UserError, listing

_AUTHOR_KEYS = ("firstname", "lastname", "email", "affiliation.institution", "affiliation.location")
_ALWAYS_APPLY = ("acoustic_features", "machine_learning_method")
_LOWEST_PAUC = 47.36  # per cent: 9/19, that of a system that finds no anomaly below 10 % false alarms
_ABSENT = object()


def check_meta(file: Location, label: str, edition: Edition) -> Iterator[Fault]:
    try:
        content = read_bytes(file, yaml_files.MAX_BYTES)
        try:
            meta = yaml_files.parse_yaml(content, file)
        except UserError:
            if not (tabs := [number for number, line in enumerate(content.splitlines(), 1) if b"\t" in line]):
                raise
            # The commonest fault of real files; reading past it shows the others too.
            yield Fault("error", f"not valid YAML: tabs on line {listing(tabs)}. Use spaces.")
            meta = yaml_files.parse_yaml(content.expandtabs(4), file)
    except UserError as error:
        yield unreadable(file, error)
        return
    yield from _check_submission(meta, label, "error" if edition.meta_verified else "warning")
    yield from _check_system(meta, edition)
    yield from _check_results(_at(meta, "results.development_dataset"), edition)
    if PLACEHOLDER in str(meta):
        yield Fault("incomplete", f"still has {PLACEHOLDER} in it. Fill in the team's own details.")


def _check_submission(meta: object, label: str, required: Severity) -> Iterator[Fault]:
    if lacking := _lacking_text(meta, ("submission.label", "submission.name", "submission.abbreviation")):
        yield Fault(required, f"needs text for {listing(lacking)}.")
    if _is_text(stated := _at(meta, "submission.label")) and stated != label:
        yield Fault(required, f"submission.label is {stated[:80]!r}, but its folder is {label!r}. Make them equal.")
    if _is_text(short := _at(meta, "submission.abbreviation")) and len(short) > MAX_ABBREVIATION:
        yield Fault("warning", f"submission.abbreviation has {len(short)} characters, more than {MAX_ABBREVIATION}.")
    authors = _at(meta, "submission.authors")
    if not isinstance(authors, list) or not authors:
        yield Fault(required, "submission.authors must be a list, with a '- ' before each author.")
        return
    for number, author in enumerate(authors, 1):
        if lacking := _lacking_text(author, _AUTHOR_KEYS):
            yield Fault(required, f"author {number} needs text for {listing(lacking)}. Check the indentation.")
    if (count := sum(_at(author, "corresponding") is True for author in authors)) != 1:
        yield Fault(required, f"exactly one author needs 'corresponding: true', and {count} have it.")


def _check_system(meta: object, edition: Edition) -> Iterator[Fault]:
    description = [f"description.{key}" for key in description_keys(edition)]
    keys = [*description, "complexity.total_parameters", "external_datasets"]
    values = {key: _at(meta, f"system.{key}") for key in keys}
    if absent := [key for key, value in values.items() if value is _ABSENT]:
        yield Fault("warning", f"system lacks {listing(absent)}. Write null for what does not apply.")
    always = [*(f"description.{key}" for key in _ALWAYS_APPLY), "complexity.total_parameters"]
    if empty := [key for key in always if values[key] is None]:
        yield Fault("warning", f"system leaves {listing(empty)} empty.")
    if nested := [key for key in description if isinstance(values[key], list | dict)]:
        yield Fault("warning", f"system has lists for {listing(nested)}. Write one text with commas.")
    for key in ("complexity.total_parameters", "description.ensemble_method_subsystem_count"):
        if values[key] not in (None, _ABSENT) and not _is_number(values[key]):
            yield Fault("warning", f"system.{key} is {str(values[key])[:40]!r}. Write a number without separators.")
    external = [] if values["external_datasets"] in (None, _ABSENT) else values["external_datasets"]
    if not isinstance(external, list) or any(_lacking_text(item, ("name", "url")) for item in external):
        yield Fault("warning", "system.external_datasets should be a list in which each entry has a name and a url.")
    development_record = "".join(rf"|\b{record.id}\b" for record in edition.records[:1])
    if re.search(rf"(?i)dcase.{{0,40}}development{development_record}", str(external)):
        yield Fault("warning", "system.external_datasets lists the development set, which is not external.")
    if re.search(r"(?i)dcase\d{4}_task2_baseline", str(_at(meta, "system.source_code"))):
        yield Fault("warning", "system.source_code points at the baseline. Give your own code's address, or null.")


def _check_results(results: Any, edition: Edition) -> Iterator[Fault]:
    if results in (None, _ABSENT):
        return
    if not isinstance(results, dict):
        yield Fault("warning", "results.development_dataset should have an entry for each machine type.")
        return
    if unknown := [machine for machine in results if machine not in edition.sections["dev"]]:
        yield Fault("warning", f"has results for {listing(unknown)}: no development machine type of {edition.name}.")
    figures = {
        (machine, key): value
        for machine, entry in results.items()
        for key, value in (entry if isinstance(entry, dict) else {"": entry}).items()
        if value is not None
    }
    if edition.meta_verified and any(key not in edition.result_keys for _, key in figures):
        yield Fault("warning", f"the results of {edition.name} have the keys {listing(edition.result_keys)}.")
    numbers = {f"{m}.{key}": value for (m, key), value in figures.items() if _is_number(value) and 0 <= value <= 100}
    if wrong := [f"{machine}.{key}" for machine, key in figures if f"{machine}.{key}" not in numbers]:
        yield Fault("warning", f"has results that are no numbers from 0 to 100: {listing(wrong, 3)}.")
    if numbers and max(numbers.values()) <= 1:
        yield Fault("warning", "gives its results as fractions. Write them in per cent.")
    elif low := [key for key, value in numbers.items() if key.endswith("pauc") and value < _LOWEST_PAUC]:
        yield Fault("warning", f"has a pAUC below what the official, standardised one can be: {listing(low, 3)}.")


def _at(node: Any, path: str) -> Any:
    for key in path.split("."):
        node = node.get(key, _ABSENT) if isinstance(node, dict) else _ABSENT
    return node


def _lacking_text(node: object, paths: tuple[str, ...]) -> list[str]:
    return [path for path in paths if not _is_text(_at(node, path))]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
