"""The tables of the two technical reports, by machine type and in per cent. None was measured with this toolkit."""

from typing import NamedTuple


class ReportedSystem(NamedTuple):
    recipe: str
    year: str
    source: str
    # 2020: AUC and pAUC. 2021: source AUC, target AUC and pAUC, each the harmonic mean of the report's rows.
    figures: dict[str, tuple[float, ...]]


_LENET_REPORT = "tables 1 to 7 of Pham et al., DCASE 2021 technical report"

REPORTED = (
    ReportedSystem(
        "protopnet",
        "2020",
        "table 5 of Kaltampanidis et al., DCASE 2020 technical report, a mean of five runs",
        {
            "ToyCar": (82.11, 72.35),
            "ToyConveyor": (70.35, 59.92),
            "fan": (85.57, 78.68),
            "pump": (77.33, 73.69),
            "slider": (83.03, 69.59),
            "valve": (87.24, 76.48),
        },
    ),
    ReportedSystem(
        "dense-ae",
        "2020",
        "the README of the official baseline of 2020",
        {
            "ToyCar": (80.09, 67.22),
            "ToyConveyor": (72.68, 60.66),
            "fan": (65.16, 52.59),
            "pump": (72.59, 60.00),
            "slider": (84.99, 66.93),
            "valve": (66.46, 50.60),
        },
    ),
    ReportedSystem(
        "lenet-mixup",
        "2021",
        _LENET_REPORT,
        {
            "ToyCar": (56.14, 61.98, 53.94),
            "ToyTrain": (85.45, 58.17, 59.81),
            "fan": (72.16, 51.87, 63.37),
            "gearbox": (65.9, 60.76, 58.49),
            "pump": (72.12, 65.33, 61.09),
            "slider": (83.98, 61.97, 62.24),
            "valve": (85.22, 69.84, 66.98),
        },
    ),
    ReportedSystem(
        "mobilenet-v2",
        "2021",
        _LENET_REPORT,
        {
            "ToyCar": (55.8, 57.42, 56.46),
            "ToyTrain": (67.89, 50.18, 51.62),
            "fan": (61.02, 62.35, 63.21),
            "gearbox": (70.21, 64.35, 57.63),
            "pump": (65.48, 59.08, 57.43),
            "slider": (72.67, 51.21, 56.16),
            "valve": (55.95, 57.25, 52.7),
        },
    ),
    ReportedSystem(
        "dense-ae",
        "2021",
        _LENET_REPORT,
        {
            "ToyCar": (67.61, 58.12, 52.38),
            "ToyTrain": (71.72, 54.16, 53.82),
            "fan": (66.08, 60.66, 53.39),
            "gearbox": (61.79, 70.78, 52.76),
            "pump": (70.42, 55.26, 54.41),
            "slider": (78.06, 58.3, 55.95),
            "valve": (54.31, 52.55, 50.54),
        },
    ),
)
