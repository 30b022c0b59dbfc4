"""Writing a system's meta.yaml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from dcase_asd.challenge.editions import EDITIONS, Edition

MAX_ABBREVIATION = 10

# Of `system.description`, in the order of the organisers' template.
DESCRIPTION_KEYS = (
    "input_sampling_rate",
    "data_augmentation",
    "front_end",
    "acoustic_features",
    "embeddings",
    "machine_learning_method",
    "aggregation_method",
    "domain_adaptation_method",
    "domain_generalization_method",
    "ensemble_method_subsystem_count",
    "decision_making",
    "attribute_usage",
    "external_data_usage",
    "development_data_usage",
)

_KEYS_OF_SOME_YEARS = {key for edition in EDITIONS.values() for key in edition.extra_description_keys}


@dataclass(frozen=True)
class SystemFacts:
    """What meta.yaml and the technical report say of one system."""

    name: str
    abbreviation: str = ""
    summary: str = ""
    description: Mapping[str, str | int | None] = field(default_factory=dict)
    complexity: Mapping[str, float | None] = field(default_factory=dict)
    external_datasets: Sequence[tuple[str, str | None]] = ()  # name and address
    results: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # per cent, by machine type and key


def description_keys(edition: Edition) -> list[str]:
    return [key for key in DESCRIPTION_KEYS if key in edition.extra_description_keys or key not in _KEYS_OF_SOME_YEARS]


def meta_yaml(
    edition: Edition, label: str, authors: Sequence[Mapping[str, object]], source_code: str | None, facts: SystemFacts
) -> bytes:
    complexity_keys = ("total_parameters", *edition.extra_complexity_keys)
    results = {
        machine: {key: round(value, 2) for key, value in figures.items()} for machine, figures in facts.results.items()
    }
    meta = {
        "submission": {"label": label, "name": facts.name, "abbreviation": facts.abbreviation, "authors": authors},
        "system": {
            "description": {key: facts.description.get(key) for key in description_keys(edition)},
            "complexity": {key: facts.complexity.get(key) for key in complexity_keys},
            "external_datasets": [{"name": name, "url": url} for name, url in facts.external_datasets] or None,
            "source_code": source_code,
        },
        "results": {"development_dataset": results or None},
    }
    return yaml.dump(meta, Dumper=_QuotingDumper, sort_keys=False, allow_unicode=True, width=2**16).encode()


class _QuotingDumper(yaml.SafeDumper):
    """Quotes every text value: YAML 1.1 and 1.2 disagree on which bare words, such as `1e3`, are not text."""

    def serialize_node(self, node: yaml.Node, parent: yaml.Node | None, index: yaml.Node | int | None) -> None:
        if isinstance(node, yaml.ScalarNode) and node.tag == self.DEFAULT_SCALAR_TAG and index is not None:  # not a key
            node.style = '"'
        super().serialize_node(node, parent, index)
