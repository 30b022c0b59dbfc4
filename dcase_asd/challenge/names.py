"""The official names of clips and of score files."""

import re
from typing import Literal, NamedTuple, cast

from dcase_asd.challenge.editions import Domain, Edition, Group, Rules, Section

Split = Literal["train", "test", "machine", "noise"]  # the last two are kinds of supplemental clips
FileKind = Literal["anomaly_score", "decision_result"]

USUAL_EVALUATION_COUNT = 200
_GRAMMAR = {
    "id": re.compile(r"(?:(?P<label>normal|anomaly)_)?id_(?P<section>\d\d)_\d+", re.I | re.A),
    # The split is optional because one official list of 2024 leaves it out.
    "section": re.compile(
        r"section_(?P<section>\d\d)(?:_(?P<domain>source|target))?(?:_(?P<split>train|test))?"
        r"(?:_(?P<label>normal|anomaly))?_\d+(?:_(?P<attributes>.*))?",
        re.I | re.A,
    ),
}


class ClipName(NamedTuple):
    """What a clip's name tells; None where it is silent."""

    section: int
    domain: Domain | None
    split: Split | None
    anomalous: bool | None
    attributes: str


def parse_clip_name(name: str, rules: Rules) -> ClipName | None:
    """Read a name with or without its `.wav`. None if it is not of this edition's form."""
    match = _GRAMMAR[rules.section_word].fullmatch(_stem(name))
    if match is None:
        return None
    found = {key: value for key, value in match.groupdict().items() if value}
    return ClipName(
        section=int(found["section"]),
        domain=cast(Domain | None, found.get("domain", "").lower() or None),
        split=cast(Split | None, found.get("split", "").lower() or None),
        anomalous=found["label"].lower() == "anomaly" if "label" in found else None,
        attributes=found.get("attributes", ""),
    )


def has_official_name(path: str) -> bool:
    """Whether the file has the name of a clip of any edition."""
    return any(grammar.fullmatch(_stem(path.rpartition("/")[2])) for grammar in _GRAMMAR.values())


def _stem(name: str) -> str:
    return re.sub(r"\.(wav|flac|mp3|m4a|mp4|ogg|npy)$", "", name, flags=re.I)


def labelled_clip_name(edition: Edition, clip: ClipName, index: int) -> str:
    """The name of a training clip, or of a development test clip."""
    label = "anomaly" if clip.anomalous else "normal"
    if edition.section_word == "id":
        return f"{label}_id_{clip.section:02d}_{index:08d}.wav"
    shows_attributes = clip.attributes and (clip.split == "train" or edition.domains == "hidden")
    attributes = f"_{clip.attributes}" if shows_attributes else ""
    return f"section_{clip.section:02d}_{clip.domain}_{clip.split}_{label}_{index:04d}{attributes}.wav"


def anonymous_clip_name(edition: Edition, group: Group, position: int) -> str:
    """The name of a group's evaluation clip, counting positions from 0."""
    index = position + (group.machine in edition.numbered_from_one)
    if edition.section_word == "id":
        return f"id_{group.section:02d}_{index:08d}.wav"
    domain = f"_{group.domain}_test" if group.domain else ""
    return f"section_{group.section:02d}{domain}_{index:04d}.wav"


def evaluation_clip_names(edition: Edition, group: Group) -> list[str]:
    """Every row that the group's file must have in a submission."""
    counts = (one.clips for one in edition.evaluation_counts if Group(one.machine, one.section, one.domain) == group)
    count = next(counts, USUAL_EVALUATION_COUNT)
    return [anonymous_clip_name(edition, group, position) for position in range(count)]


def group_stem(rules: Rules, group: Group) -> str:
    """The part of the name that a group's score, decision and ground-truth files share."""
    if rules.section_word == "id":
        return f"{group.machine}_id_{group.section:02d}"
    domain = f"_{group.domain}" if group.domain else ""
    return f"{group.machine}_section_{group.section:02d}{domain}_test"


def file_name(kind: FileKind, rules: Rules, group: Group) -> str:
    return f"{kind}_{group_stem(rules, group)}.csv"


def held_out_file_name(rules: Rules, section: Section) -> str:
    """Not an official file: an outside system's scores of normal training clips, which `fuse` reads."""
    return f"held_out_score_{section.machine}_{rules.section_word}_{section.number:02d}.csv"
