"""The team file: who submits, and what they add to the facts of their systems."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dcase_asd.challenge.submission.layout import PLACEHOLDER, USUAL_TEAM_LABEL
from dcase_asd.challenge.submission.meta import DESCRIPTION_KEYS, MAX_ABBREVIATION, SystemFacts
from dcase_asd.support.errors import unknown
from dcase_asd.support.yaml_files import Schema, checked, parse_yaml, read_yaml

TEMPLATE = f"""\
authors:
  - firstname: {PLACEHOLDER}
    lastname: {PLACEHOLDER}
    email: {PLACEHOLDER}@example.org
    corresponding: true
    affiliation:
      abbreviation: {PLACEHOLDER}
      institution: {PLACEHOLDER}
      location: {PLACEHOLDER}
"""

# The Latin letters that Unicode does not take apart into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øØłŁđĐðÐħĦ\N{LATIN SMALL LETTER DOTLESS I}", "oOlLdDdDhHi", strict=True))
    | {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "þ": "th", "Þ": "Th"}
)


def _one_line(value: object) -> str:
    if value is None or value == "":
        raise ValueError("is empty")
    if not isinstance(value, str):
        raise ValueError(f"YAML reads this as {str(value)[:40]}, which is not text. Put it in quotes")
    text = unicodedata.normalize("NFC", " ".join(value.split()))
    if not text or any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise ValueError("is blank or has a control character")
    return text


Text = Annotated[str, BeforeValidator(_one_line)]
OptionalText = Annotated[str | None, BeforeValidator(lambda value: None if value in (None, "") else _one_line(value))]


class Affiliation(Schema):
    abbreviation: OptionalText = None  # the corresponding author's goes into the label
    institution: Text
    department: OptionalText = None
    location: Text


class Author(Schema):
    firstname: Text
    lastname: Text
    email: Text
    corresponding: bool = False
    affiliation: Affiliation

    @field_validator("email")
    @classmethod
    def _is_address(cls, email: str) -> str:
        if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", email):
            raise ValueError(f"'{email}' is not an e-mail address")
        return email


class ExternalDataset(Schema):
    name: Text
    url: Text


class SystemNotes(Schema):
    """Whatever is given here replaces what the workspace knows; an outside system has nothing else."""

    name: OptionalText = None
    abbreviation: OptionalText = Field(None, max_length=MAX_ABBREVIATION)
    summary: OptionalText = None
    description: dict[str, OptionalText] = Field(default_factory=dict)
    ensemble_method_subsystem_count: int | None = Field(None, ge=1, strict=True)
    total_parameters: int | None = Field(None, ge=0, strict=True)
    MACS: int | None = Field(None, ge=0, strict=True)
    external_datasets: tuple[ExternalDataset, ...] | None = None

    @field_validator("description")
    @classmethod
    def _has_known_keys(cls, description: dict[str, str | None]) -> dict[str, str | None]:
        keys = [key for key in DESCRIPTION_KEYS if key not in cls.model_fields]
        for key in description.keys() - keys:
            raise ValueError(f"{key} goes one level up" if key in cls.model_fields else unknown("key", key, keys))
        return description

    def applied_to(self, facts: SystemFacts) -> SystemFacts:
        count = self.model_dump(include={"ensemble_method_subsystem_count"}, exclude_none=True)
        complexity = self.model_dump(include={"total_parameters", "MACS"}, exclude_none=True)
        if self.external_datasets is not None:
            facts = replace(facts, external_datasets=[(item.name, item.url) for item in self.external_datasets])
        return replace(
            facts,
            **self.model_dump(include={"name", "abbreviation", "summary"}, exclude_none=True),
            description={**facts.description, **self.description, **count},
            complexity={**facts.complexity, **complexity},
        )


class Team(Schema):
    authors: tuple[Author, ...]
    label: OptionalText = None  # in place of the one made from the corresponding author's name and institute
    source_code: OptionalText = None
    systems: dict[Text, SystemNotes] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_a_label(self) -> Self:
        if len(self.authors) != 1 and sum(author.corresponding for author in self.authors) != 1:
            raise ValueError("exactly one author needs 'corresponding: true'")
        if self.label is None and self.corresponding_author.affiliation.abbreviation is None:
            raise ValueError("the corresponding author's affiliation needs an 'abbreviation', for the label")
        if not USUAL_TEAM_LABEL.fullmatch(self.team_label) or len(self.team_label) > 100:
            raise ValueError(
                f"'{self.team_label}' cannot start a label. "
                "Set 'label: Lastname_Institute', each part in Latin letters, digits and hyphens"
            )
        return self

    @property
    def corresponding_author(self) -> Author:
        return next((author for author in self.authors if author.corresponding), self.authors[0])

    @property
    def team_label(self) -> str:
        """The `<Last>_<Inst>` with which every label starts."""
        author = self.corresponding_author
        return self.label or f"{_label_part(author.lastname)}_{_label_part(author.affiliation.abbreviation or '')}"

    @property
    def has_placeholders(self) -> bool:
        return PLACEHOLDER in self.model_dump_json()

    def meta_authors(self) -> list[dict[str, object]]:
        """As meta.yaml lists them: `corresponding` appears once, and the abbreviation not at all."""
        return [
            author.model_dump(include={"firstname", "lastname", "email"})
            | ({"corresponding": True} if author is self.corresponding_author else {})
            | {"affiliation": author.affiliation.model_dump(exclude={"abbreviation"}, exclude_none=True)}
            for author in self.authors
        ]


def read_team(path: Path | None) -> Team:
    """Without a file, a team of placeholders."""
    return checked(Team, read_yaml(path) if path else parse_yaml(TEMPLATE, "the template"), path)


def _label_part(text: str) -> str:
    """Without accents, and with hyphens between words. Letters of other scripts stay, and are refused later."""
    letters = unicodedata.normalize("NFKD", text).translate(_PLAIN_LETTERS)
    bare = re.sub(r"[\u0300-\u036f'\u2019.]", "", letters)
    return re.sub(r"[\W_]+", "-", bare).strip("-")
