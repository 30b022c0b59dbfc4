"""Anomalous sound detection for DCASE Challenge Task 2. These functions are the ones that the commands call."""

import importlib
from typing import TYPE_CHECKING

# Imported on first use: the command line passes through here, and must not wait for torch.
_HOMES = {
    "prepare": "commands.prepare",
    "train": "commands.run",
    "score": "commands.run",
    "threshold": "commands.run",
    "evaluate": "commands.evaluate",
    "package": "commands.package",
    "run": "commands.run",
    "demo": "commands.demo",
    "validate": "commands.validate",
    "predict": "commands.predict",
    "explain": "commands.explain",
    "report": "commands.report",
    "sweep": "commands.sweep",
    "reproduce": "commands.reproduce",
    "cache": "commands.cache",
    "embed": "commands.embed",
    "embeddings": "commands.embed",
    "fuse": "commands.fuse",
    "recipes": "commands.recipes",
    "score_frame": "commands.frames",
    "held_out_frame": "commands.frames",
    "leaderboard_frame": "evaluation.layouts",
    "generate": "data.synthetic",
    "load_plugin": "support.plugins.loading",
    "progress_bars": "cli.console",
    "UserError": "support.errors",
    "Features": "features.base",
    "Batch": "networks.base",
    "Classifier": "networks.base",
    "Network": "networks.base",
    "ClassifierSpec": "networks.specs",
    "NetworkSpec": "networks.specs",
    "Shape": "networks.specs",
    "load_encoder": "features.encoders.loading",
    "Encoder": "features.encoders.base",
    "Tokens": "features.encoders.base",
    "Waveform": "features.base",
    "Pretrained": "features.pretrained",
    "Pooling": "features.pooling",
    "EncoderSpec": "networks.specs",
    "Loss": "networks.loss_kinds",
    "Augmentation": "networks.training.augmentations",
    "Supply": "networks.training.augmentations",
    "Optimizer": "networks.training.optimizer_kinds",
    "on_epoch": "workspace.training_log",
    "Epoch": "workspace.training_log",
    "Bank": "detection.scorers.base",
    "Scorer": "detection.scorers.base",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from dcase_asd.cli.console import progress_bars as progress_bars
    from dcase_asd.commands.cache import cache as cache
    from dcase_asd.commands.demo import demo as demo
    from dcase_asd.commands.embed import embed as embed
    from dcase_asd.commands.embed import embeddings as embeddings
    from dcase_asd.commands.evaluate import evaluate as evaluate
    from dcase_asd.commands.explain import explain as explain
    from dcase_asd.commands.frames import held_out_frame as held_out_frame
    from dcase_asd.commands.frames import score_frame as score_frame
    from dcase_asd.commands.fuse import fuse as fuse
    from dcase_asd.commands.package import package as package
    from dcase_asd.commands.predict import predict as predict
    from dcase_asd.commands.prepare import prepare as prepare
    from dcase_asd.commands.recipes import recipes as recipes
    from dcase_asd.commands.report import report as report
    from dcase_asd.commands.reproduce import reproduce as reproduce
    from dcase_asd.commands.run import run as run
    from dcase_asd.commands.run import score as score
    from dcase_asd.commands.run import threshold as threshold
    from dcase_asd.commands.run import train as train
    from dcase_asd.commands.sweep import sweep as sweep
    from dcase_asd.commands.validate import validate as validate
    from dcase_asd.data.synthetic import generate as generate
    from dcase_asd.detection.scorers.base import Bank as Bank
    from dcase_asd.detection.scorers.base import Scorer as Scorer
    from dcase_asd.evaluation.layouts import leaderboard_frame as leaderboard_frame
    from dcase_asd.features.base import Features as Features
    from dcase_asd.features.base import Waveform as Waveform
    from dcase_asd.features.encoders.base import Encoder as Encoder
    from dcase_asd.features.encoders.base import Tokens as Tokens
    from dcase_asd.features.encoders.loading import load_encoder as load_encoder
    from dcase_asd.features.pooling import Pooling as Pooling
    from dcase_asd.features.pretrained import Pretrained as Pretrained
    from dcase_asd.networks.base import Batch as Batch
    from dcase_asd.networks.base import Classifier as Classifier
    from dcase_asd.networks.base import Network as Network
    from dcase_asd.networks.loss_kinds import Loss as Loss
    from dcase_asd.networks.specs import ClassifierSpec as ClassifierSpec
    from dcase_asd.networks.specs import EncoderSpec as EncoderSpec
    from dcase_asd.networks.specs import NetworkSpec as NetworkSpec
    from dcase_asd.networks.specs import Shape as Shape
    from dcase_asd.networks.training.augmentations import Augmentation as Augmentation
    from dcase_asd.networks.training.augmentations import Supply as Supply
    from dcase_asd.networks.training.optimizer_kinds import Optimizer as Optimizer
    from dcase_asd.support.errors import UserError as UserError
    from dcase_asd.support.plugins.loading import load_plugin as load_plugin
    from dcase_asd.workspace.training_log import Epoch as Epoch
    from dcase_asd.workspace.training_log import on_epoch as on_epoch
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dcase_asd' has no attribute '{name}'")
        return getattr(importlib.import_module(f"dcase_asd.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
