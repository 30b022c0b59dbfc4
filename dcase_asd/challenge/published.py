"""Scores that others have published on the complete official data. None was measured with this toolkit."""

from dataclasses import dataclass

from dcase_asd.challenge.editions import Part

_ORGANISERS = "the organisers' figure"
_QUOTED = "the organisers' figure, quoted at second hand"
_FROM_QUOTED_TABLE = "computed from the organisers' table by machine type, quoted at second hand"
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


PUBLISHED: dict[tuple[str, Part], tuple[Published, ...]] = {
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
