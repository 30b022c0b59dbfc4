"""The training loop of every recipe."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dcase_asd.networks.base import Batch, CollapseError, build_network
from dcase_asd.networks.training.augmentations import Mixup, Supply
from dcase_asd.networks.training.figures import Figures, append_figures, read_figures
from dcase_asd.networks.training.graphs import GraphedStep, Step
from dcase_asd.networks.training.jobs import Arrays, Job, Report, Snapshot, TrainingFailedError, result_path
from dcase_asd.networks.training.logged_values import LoggedValues
from dcase_asd.networks.training.optimiser import Optimiser
from dcase_asd.networks.training.randomness import (
    random_states,
    restore_random_states,
    seed_generators,
    seed_plain_generators,
)
from dcase_asd.networks.training.settings import Epoch
from dcase_asd.networks.training.windows import Windows
from dcase_asd.support.devices import gains_from_bf16
from dcase_asd.support.errors import UserError

SECONDS_BETWEEN_CHECKPOINTS = 30.0
_SECONDS_BETWEEN_REPORTS = 0.2


class Trainer:
    """Everything random follows from the seed, so a resumed run repeats an unbroken one.

    It seeds PyTorch's default generators, which the caller must keep for it.
    """

    def __init__(self, job: Job, device: torch.device, *, resident: bool = True) -> None:
        self.job, self.settings = job, job.training
        self.windows = Windows(job.examples, device, resident=resident)
        self._has_plugins = any(part.is_plugin() for part in job.components)
        self._seed_step(2**31)
        self.network = build_network(job.spec, job.examples.shape, job.seed, device)
        self.uses_graphs = device.type == "cuda" and resident and job.can_be_replayed
        self.uses_bf16 = device.type in job.spec.bf16_devices and gains_from_bf16(device)
        self.optimiser = Optimiser(self.network, self.settings, capturable=self.uses_graphs)
        self.history: list[Epoch] = []
        # Noisy copies take the place of whole windows, so that comes before any other change.
        first = self.settings.supplemental_noises if job.noisy else []
        self._augmentations = sorted(self.settings.augmentations, key=lambda one: one not in first)
        self._noisy = Windows(job.noisy, device, resident=resident, repeats=True) if job.noisy else None
        self._noise = Windows(job.noise, device, resident=resident) if job.noise else None
        self._fitted = np.flatnonzero(~(job.held_out if job.unused is None else job.held_out | job.unused))
        self._places = self.windows.places(self._fitted)
        self._validation = self.windows.tensor(self.windows.places(np.flatnonzero(job.held_out)))
        self._steps_done = 0  # in this epoch
        self._loss_sum = torch.zeros((), device=device)  # of this epoch; it stays on the device until the epoch ends
        self._seconds = 0.0  # of this epoch
        self._kept: dict[str, Tensor] = {}  # the best epoch's weights, or the mean of the last epochs'
        self._figures: list[Figures] = []
        self._logged = LoggedValues(device)
        self.network._value_sink = self._logged.add

    def run(self) -> Generator[Report | None, None, None]:
        """Train and save the result, yielding after each step, now and then a report. Closing it saves a checkpoint."""
        try:
            seed_generators(self.windows.device, self.job.seed)
            if not self._resume():
                with torch.no_grad():
                    self.network.begin(self._batches)
            yield from self._epochs()
            if self._kept:
                self.network.load_trained(self._kept)
            self._seed_step(2**31 + 1)
            with torch.no_grad():
                self.network.finish(self._batches)
        except GeneratorExit:
            self._save(self.job.checkpoint)
            raise
        except (CollapseError, FloatingPointError) as error:
            self.job.checkpoint.unlink(missing_ok=True)
            raise TrainingFailedError(
                f"{self.job.title}: {error}, so no model was saved. "
                "Try a lower --set training.learning_rate=RATE, or another --seed."
            ) from error
        Snapshot(_arrays(self.network.trained_state()), self.history).save(result_path(self.job.folder))
        self.job.checkpoint.unlink(missing_ok=True)

    def eager_step(self, places: Tensor, weights: Tensor) -> None:
        """:param weights: (batch,), each window's own share in the mix with its neighbour."""
        batch = self.windows.cut(places)
        noise = self._noise.random_windows if self._noise else None
        noisy = self._noisy_windows if self._noisy else None
        for augmentation in self._augmentations:
            batch = augmentation.apply(batch, Supply(weights, self.job.examples.channels, noise, noisy))
        with torch.autocast(self.windows.device.type, torch.bfloat16, enabled=self.uses_bf16, cache_enabled=False):
            loss = self.network.loss(batch)
        loss.backward()
        self.optimiser.step()
        self._loss_sum.add_(loss.detach())

    def epoch_plan(self, epoch: int) -> tuple[Tensor, Tensor]:
        """The epoch's windows in order, and their mixup weights, which are 1 for the plain ones."""
        settings, random = self.settings, np.random.default_rng([self.job.seed, epoch])
        passes = [
            self.windows.random_places(self._fitted, random) if settings.random_crop else self._places
            for _ in range(settings.passes)
        ]
        places = np.concatenate([some.take(random.permutation(len(some)), axis=0) for some in passes])
        weights = np.ones(len(places), np.float32)
        mixup = next((one for one in self._augmentations if isinstance(one, Mixup)), None)
        if mixup and (mixed := round(mixup.share * len(places))):
            weights[:mixed] = random.beta(mixup.alpha, mixup.alpha, mixed)
            order = random.permutation(len(places))
            places, weights = places[order], weights[order]
        if len(places) == 1:
            raise UserError(f"{self.job.title} has too little sound to train a network on. Add training clips.")
        usable = len(places) - (len(places) % settings.batch_size == 1)  # batch normalisation cannot take one window
        return self.windows.tensor(places[:usable]), self.windows.tensor(weights[:usable])

    def _noisy_windows(self, places: Tensor) -> Tensor:
        assert self._noisy
        clips, places = len(self.job.held_out), places.to(self._noisy.home, copy=True)
        copies = len(self._noisy.examples.features) // clips
        places[:, 0] += clips * torch.randint(copies, (len(places),), device=places.device)
        return self._noisy.cut(places).windows

    def _epochs(self) -> Iterator[Report | None]:
        # A local name and not an attribute: without a cycle, the graphs and the device's memory go with the trainer.
        step: Step = self.eager_step
        if self.uses_graphs:
            assert self.network.generator
            step = GraphedStep(step, self._changing_tensors, self.network.generator, self.optimiser.clear_gradients)
        size, saved, reported = self.settings.batch_size, time.monotonic(), 0.0
        while not self._is_done():
            started = time.monotonic() - self._seconds
            places, weights = self.epoch_plan(len(self.history))
            steps = math.ceil(len(places) / size)
            self.network.train()
            while self._steps_done < steps:
                number = len(self.history) * steps + self._steps_done
                self.optimiser.set_rate(self.settings.rate_factor(number, self.settings.epochs * steps))
                self._seed_step(number)
                rows = slice(self._steps_done * size, (self._steps_done + 1) * size)
                step(places[rows], weights[rows])
                self._steps_done += 1
                now = time.monotonic()
                self._seconds = now - started
                if now - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save(self.job.checkpoint)
                    self._finite(self._loss_sum)
                    saved = time.monotonic()
                report = None
                if now - reported > _SECONDS_BETWEEN_REPORTS or self._steps_done == 1:
                    reported, report = now, Report((number + 1) / steps, self._status())
                yield report
            self._end_epoch(steps, started)
        self.network.eval()

    @torch.no_grad()
    def _end_epoch(self, steps: int, started: float) -> None:
        epoch, settings = len(self.history) + 1, self.settings
        self.network.eval()
        self._seed_step(2**32 - epoch)
        self.network.after_epoch(epoch, self._batches)
        chunks, self._logged.prefix = self._validation.split(self.windows.inference_batch_size), "held_out_"
        losses = torch.stack([self.network.loss(self.windows.cut(places)) * len(places) for places in chunks])
        training, validation = self._finite(self._loss_sum) / steps, self._finite(losses.sum()) / len(self._validation)
        self.history.append(Epoch(training_loss=training, validation_loss=validation))
        self._keep_weights()
        rate = settings.learning_rate * settings.rate_factor(epoch * steps - 1, settings.epochs * steps)
        seconds = round(time.monotonic() - started, 3)
        self._figures.append(Figures(epoch, training, validation, rate, seconds, self._logged.take_means()))
        append_figures(self.job.folder, self._figures[-1:])
        self._steps_done, self._seconds, self._logged.prefix = 0, 0.0, ""
        self._loss_sum.zero_()
        # Where it stops early, this epoch is the end of the longer trainings too.
        if any(kept == epoch or (kept > epoch and self._stops_early()) for kept in settings.keep_epochs):
            self._save(self.job.kept_epoch(epoch))

    def _seed_step(self, number: int) -> None:
        """:param number: from 2**31 on for the work between the steps."""
        if self._has_plugins:
            seed_plain_generators(self.job.seed, number)

    def _keep_weights(self) -> None:
        averaged = len(self.history) - max(0, self.settings.epochs - self.settings.average)  # epochs, with this one
        if self.settings.average > 1 and averaged > 1:
            for name, tensor in self.network.trained_state().items():
                mean = self._kept[name].to(tensor.device)
                self._kept[name] = mean.lerp(tensor, 1 / averaged) if tensor.is_floating_point() else tensor.clone()
        elif (self.settings.average > 1 and averaged == 1) or (
            self.settings.restore_best and not self._epochs_since_best()
        ):
            self._kept = {name: tensor.clone() for name, tensor in self.network.trained_state().items()}

    def _changing_tensors(self) -> list[Tensor]:
        groups = (self.network.trained_state(), self.optimiser.state(), self._logged.totals)
        return [self._loss_sum, *(tensor for group in groups for tensor in group.values())]

    def _finite(self, loss: Tensor) -> float:
        if not math.isfinite(value := loss.item()):
            raise FloatingPointError(f"the loss became {value} in epoch {len(self.history) + 1}")
        return value

    def _epochs_since_best(self) -> int:
        losses = [epoch.validation_loss for epoch in self.history]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def _is_done(self) -> bool:
        return len(self.history) >= self.settings.last_epoch or self._stops_early()

    def _stops_early(self) -> bool:
        return self._epochs_since_best() == self.settings.patience

    def _status(self) -> str:
        return ", ".join([f"epoch {len(self.history) + 1}/{self.settings.last_epoch}", *map(str, self._figures[-1:])])

    def _batches(self) -> Iterator[Batch]:
        places = self.windows.tensor(np.random.default_rng(self.job.seed).permutation(self._places))
        return map(self.windows.cut, places.split(self.settings.batch_size))

    def _save(self, path: Path) -> None:
        """All that it takes to go on from here."""
        tensors = {"loss_sum": self._loss_sum, "seconds": torch.tensor(self._seconds)}
        tensors |= random_states(self.windows.device)
        groups = {"network": self.network.trained_state(), "optimiser": self.optimiser.saved()}
        groups |= {"kept": self._kept, "logged": self._logged.totals}
        tensors |= {f"{group}/{name}": tensor for group, some in groups.items() for name, tensor in some.items()}
        Snapshot(_arrays(tensors), self.history, self._steps_done, self._figures).save(path)

    def _resume(self) -> bool:
        if (snapshot := self.job.latest_state()) is None:
            return False
        tensors, device = {key: torch.tensor(array) for key, array in snapshot.arrays.items()}, self.windows.device

        def group(name: str) -> dict[str, Tensor]:
            return {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}

        self.network.load_trained(group("network"))
        self.optimiser.load(group("optimiser"))
        restore_random_states(device, tensors)
        self._loss_sum.copy_(tensors["loss_sum"])
        self._logged.totals = {name: tensor.to(device) for name, tensor in group("logged").items()}
        self._kept, self.history, self._steps_done = group("kept"), snapshot.history, snapshot.step
        self._seconds = float(tensors.get("seconds", 0))
        self._figures = [*snapshot.figures] or [
            Figures(number, one.training_loss, one.validation_loss, None, None, {})
            for number, one in enumerate(self.history, 1)
        ]
        known = {one.epoch for one in read_figures(self.job.folder)[0]}
        append_figures(self.job.folder, (one for one in self._figures if one.epoch not in known))
        return True


def _arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: np.array(tensor.numpy(force=True), order="C") for name, tensor in tensors.items()}
