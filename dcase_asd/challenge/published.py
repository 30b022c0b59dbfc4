"""Scores that others have published on the complete official data. None was measured with this toolkit."""

from dataclasses import dataclass

from dcase_asd.challenge.editions import PARTS, Part

_ORGANISERS = "the organisers' figure"
_QUOTED = "the organisers' figure, quoted at second hand"
_FROM_QUOTED_TABLE = "computed from the organisers' table by machine type, quoted at second hand"
_ASDKIT = "Fujimura et al., ASDKit, read off its plot; its trained recipes are means of four runs"
_LENET = "computed from the tables of Pham et al., DCASE 2021 technical report"
_PROTOPNET = "computed from table 5 of Kaltampanidis et al., DCASE 2020 technical report"


@dataclass(frozen=True)
class Published:
    """As fractions; None where no figure is known."""

    name: str
    source: str
    official_score: float
    auc: float | None = None
    auc_source: float | None = None
    auc_target: float | None = None
    pauc: float | None = None


def _with_domains(name: str, source: str, score: float, auc_source: float, auc_target: float, pauc: float) -> Published:
    return Published(name, source, score, auc_source=auc_source, auc_target=auc_target, pauc=pauc)


_OF_THE_CHALLENGE: dict[tuple[str, Part], tuple[Published, ...]] = {
    ("2020", "dev"): (
        Published("ProtoPNet report", _PROTOPNET, 0.7636, auc=0.8094, pauc=0.7179),
        Published("Baseline autoencoder", "computed from the baseline's README", 0.6666, auc=0.7366, pauc=0.5967),
    ),
    ("2020", "eval"): (Published("Winner: Giri_Amazon", _FROM_QUOTED_TABLE, 0.8977, auc=0.9458, pauc=0.8495),),
    ("2021", "dev"): (
        _with_domains("LeNet report", _LENET, 0.6337, 0.7288, 0.6096, 0.6060),
        _with_domains("Baseline MobileNetV2", _LENET, 0.5810, 0.6353, 0.5698, 0.5625),
        _with_domains("Baseline autoencoder", _LENET, 0.5728, 0.6637, 0.5806, 0.5327),
    ),
    ("2021", "eval"): (Published("Winner: Lopez_IL", _QUOTED, 0.668),),
    ("2022", "dev"): (
        Published("Baseline MobileNetV2", _QUOTED, 0.5594),
        Published("Baseline autoencoder", _QUOTED, 0.5261),
    ),
    ("2022", "eval"): (
        Published("Winner: Liu_CQUPT", _QUOTED, 0.7097),
        Published("Baseline MobileNetV2", _QUOTED, 0.5402),
        _with_domains("Baseline autoencoder", _ORGANISERS, 0.5294, 0.6423, 0.4513, 0.5280),
    ),
    ("2023", "eval"): (
        Published("Winner: Jie_IESEFPT", _QUOTED, 0.670),
        _with_domains("Baseline Mahalanobis", _ORGANISERS, 0.6105, 0.7871, 0.5309, 0.5682),
        _with_domains("Baseline MSE", _ORGANISERS, 0.5925, 0.7423, 0.5254, 0.5517),
    ),
    ("2024", "eval"): (
        Published("Winner: Lv_AITHU", _QUOTED, 0.662),
        _with_domains("Baseline MSE", _ORGANISERS, 0.5651, 0.7151, 0.5058, 0.5172),
        _with_domains("Baseline Mahalanobis", _ORGANISERS, 0.5649, 0.6718, 0.5144, 0.5324),
    ),
    ("2025", "dev"): (Published("Baseline MSE", _QUOTED, 0.5626), Published("Baseline Mahalanobis", _QUOTED, 0.5534)),
    ("2025", "eval"): (
        Published("Winner: Wang_MYPS", _QUOTED, 0.6163),
        _with_domains("Baseline Mahalanobis", _ORGANISERS, 0.5651, 0.7199, 0.4788, 0.5459),
        _with_domains("Baseline MSE", _ORGANISERS, 0.5443, 0.6880, 0.4495, 0.5453),
    ),
    ("2026", "dev"): (
        Published("Baseline Mahalanobis", _FROM_QUOTED_TABLE, 0.5766),
        Published("Baseline MSE", _FROM_QUOTED_TABLE, 0.5666),
    ),
    ("2026", "eval"): (
        Published("Winner: Fujimura_MERL", _QUOTED, 0.7024),
        _with_domains("Baseline MSE", _ORGANISERS, 0.5980, 0.6606, 0.5732, 0.5687),
        _with_domains("Baseline Mahalanobis", _ORGANISERS, 0.5476, 0.6086, 0.4985, 0.5467),
    ),
}


# In per cent, for 2020 to 2024, each as development and then evaluation set.
_OF_ASDKIT = {
    "ASDKit EAT with LoRA": (90.41, 93.46, 72.91, 67.57, 73.88, 69.85, 63.98, 72.04, 59.93, 61.47),
    "ASDKit BEATs with LoRA": (90.63, 93.52, 73.06, 67.62, 73.24, 68.87, 62.66, 71.46, 59.53, 61.72),
    "ASDKit multi-branch CNN": (91.65, 92.84, 69.80, 67.13, 71.74, 68.99, 66.08, 68.60, 63.05, 56.73),
    "ASDKit frozen BEATs": (70.24, 71.15, 62.85, 58.12, 61.86, 57.08, 60.11, 62.40, 56.11, 57.62),
    "ASDKit autoencoder": (65.33, 67.18, 56.46, 54.89, 53.84, 53.46, 54.82, 57.80, 55.02, 56.71),
}
PUBLISHED = _OF_THE_CHALLENGE | {
    test_set: (
        *_OF_THE_CHALLENGE.get(test_set, ()),
        *(Published(name, _ASDKIT, round(scores[column] / 100, 4)) for name, scores in _OF_ASDKIT.items()),
    )
    for column, test_set in enumerate((str(year), part) for year in range(2020, 2025) for part in PARTS)
}
