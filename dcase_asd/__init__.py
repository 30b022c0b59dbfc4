"""Anomalous sound detection for DCASE Challenge Task 2. These functions are the ones that the commands call."""

import importlib
from typing import TYPE_CHECKING

# Imported on first use: the command line passes through here, and must not wait for torch.
_HOMES = {
    "prepare": "steps.prepare",
    "train": "steps.train",
    "score": "steps.score",
    "threshold": "steps.score",
    "evaluate": "steps.evaluate",
    "package": "steps.package",
    "run": "steps.run",
    "demo": "steps.demo",
    "validate": "steps.validate",
    "predict": "steps.predict",
    "explain": "steps.explain",
    "report": "steps.report",
    "write_report_material": "steps.report_material",
    "sweep": "steps.sweep",
    "cache": "steps.cache",
    "embed": "steps.embed",
    "embeddings": "steps.embed",
    "fuse": "steps.fuse",
    "recipes": "steps.recipes",
    "score_frame": "steps.frames",
    "held_out_frame": "steps.frames",
    "leaderboard_frame": "evaluation.tables",
    "generate": "data.synthetic",
    "load_plugin": "plugins",
    "progress_bars": "cli.console",
    "UserError": "errors",
    "Features": "features.base",
    "Batch": "networks.base",
    "Classifier": "networks.base",
    "Network": "networks.base",
    "ClassifierSpec": "networks.specs",
    "NetworkSpec": "networks.specs",
    "Shape": "networks.specs",
    "Bank": "scoring.base",
    "Scorer": "scoring.base",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from dcase_asd.cli.console import progress_bars as progress_bars
    from dcase_asd.data.synthetic import generate as generate
    from dcase_asd.errors import UserError as UserError
    from dcase_asd.evaluation.tables import leaderboard_frame as leaderboard_frame
    from dcase_asd.features.base import Features as Features
    from dcase_asd.networks.base import Batch as Batch
    from dcase_asd.networks.base import Classifier as Classifier
    from dcase_asd.networks.base import Network as Network
    from dcase_asd.networks.specs import ClassifierSpec as ClassifierSpec
    from dcase_asd.networks.specs import NetworkSpec as NetworkSpec
    from dcase_asd.networks.specs import Shape as Shape
    from dcase_asd.plugins import load_plugin as load_plugin
    from dcase_asd.scoring.base import Bank as Bank
    from dcase_asd.scoring.base import Scorer as Scorer
    from dcase_asd.steps.cache import cache as cache
    from dcase_asd.steps.demo import demo as demo
    from dcase_asd.steps.embed import embed as embed
    from dcase_asd.steps.embed import embeddings as embeddings
    from dcase_asd.steps.evaluate import evaluate as evaluate
    from dcase_asd.steps.explain import explain as explain
    from dcase_asd.steps.frames import held_out_frame as held_out_frame
    from dcase_asd.steps.frames import score_frame as score_frame
    from dcase_asd.steps.fuse import fuse as fuse
    from dcase_asd.steps.package import package as package
    from dcase_asd.steps.predict import predict as predict
    from dcase_asd.steps.prepare import prepare as prepare
    from dcase_asd.steps.recipes import recipes as recipes
    from dcase_asd.steps.report import report as report
    from dcase_asd.steps.report_material import write_report_material as write_report_material
    from dcase_asd.steps.run import run as run
    from dcase_asd.steps.score import score as score
    from dcase_asd.steps.score import threshold as threshold
    from dcase_asd.steps.sweep import sweep as sweep
    from dcase_asd.steps.train import train as train
    from dcase_asd.steps.validate import validate as validate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dcase_asd' has no attribute '{name}'")
        return getattr(importlib.import_module(f"dcase_asd.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
