"""Explaining a network's own score."""

import numpy as np
import torch

from dcase_asd.evaluation.explanation.explained_clip import ExplainedClip, Findings
from dcase_asd.evaluation.explanation.picture import Box, Panel, Spectrogram
from dcase_asd.networks.autoencoder import DenseAutoencoder
from dcase_asd.networks.base import Batch
from dcase_asd.networks.protopnet import ProtoPNet
from dcase_asd.networks.training.windows import Windows


@torch.inference_mode()
def explain_network(clip: ExplainedClip) -> Findings:
    network = clip.detector.network
    windows = Windows(clip.detector.examples(clip.features, [clip.group]), next(network.parameters()).device)
    places = windows.tensor(windows.places(np.array([0])))
    batches = [windows.cut(some) for some in places.split(windows.inference_batch_size)]
    shown = clip.spectrogram(clip.segment.file.name, clip.segment)
    if isinstance(network, DenseAutoencoder):
        return _reconstruction(network, batches, shown)
    scores = torch.cat([network.score(batch) for batch in batches]).numpy(force=True)
    worst = int(scores.argmax())
    if isinstance(network, ProtoPNet):
        return _prototypes(clip, network, windows.cut(places[worst : worst + 1]), shown)
    box = Box(int(places[worst, 1]), 0, clip.detector.record.window_frames, shown.values.shape[1])
    over_time = shown._replace(title="Score of each window", heat=scores[:, None], heat_unit="score", boxes=[box])
    return Findings([shown, over_time], f"The window at {box.frame * shown.seconds_per_frame:.1f} s scores highest.")


def _reconstruction(network: DenseAutoencoder, batches: list[Batch], shown: Spectrogram) -> Findings:
    errors, counts = np.zeros(shown.values.shape), np.zeros((len(shown.values), 1))
    for batch in batches:
        squared = network.residual(batch).square().numpy(force=True)
        squared = squared.reshape(*squared.shape[:2], -1, shown.values.shape[1]).mean(
            axis=2
        )  # (windows, frames, bands)
        frames = (batch.places[:, 1:].numpy(force=True) + np.arange(squared.shape[1])) % len(errors)
        np.add.at(errors, frames, squared)
        np.add.at(counts, frames, 1)
    errors /= counts.clip(1)
    panel = Spectrogram("Reconstruction error", errors, shown.seconds_per_frame, "squared dB", top_hz=shown.top_hz)
    moment = errors.mean(axis=1).argmax() * shown.seconds_per_frame
    return Findings(
        [shown, panel], f"The error is largest at {moment:.1f} s, and in mel band {errors.mean(0).argmax()}."
    )


def _prototypes(clip: ExplainedClip, network: ProtoPNet, batch: Batch, shown: Spectrogram) -> Findings:
    distances = network.distances(batch)[0].numpy(force=True)  # (prototypes, rows, columns)
    prototype, row, column = map(int, np.unravel_index(distances.argmin(), distances.shape))
    cell, (height, length) = network.spec.pool**4, network.prototypes.shape[2:]

    def region(first_frame: int, row: int, column: int) -> Box:
        return Box(first_frame + column * cell, row * cell, length * cell, height * cell)

    def filled(panel: Spectrogram) -> Spectrogram:
        """A short clip as the network hears it: repeated."""
        frames = max(len(panel.values), batch.windows.shape[1])
        return panel._replace(values=np.resize(panel.values, (frames, panel.values.shape[1])))

    # Each cell of the feature map shows the mean distance of the patches that cover it.
    sums = np.zeros((2, distances.shape[1] + height - 1, distances.shape[2] + length - 1))
    for (top, left), distance in np.ndenumerate(distances.min(axis=0)):
        sums[:, top : top + height, left : left + length] += np.array([distance, 1])[:, None, None]
    start, shown = int(batch.places[0, 1]), filled(shown)
    best = region(start, row, column)
    covered = Box(start, 0, sums.shape[2] * cell, sums.shape[1] * cell)
    heat = (sums[0] / sums[1]).T
    panels: list[Panel] = [
        shown,
        shown._replace(title="Distance to the prototypes", heat=heat, heat_box=covered, heat_unit="squared distance"),
        shown._replace(title="The region nearest to a prototype; its distance is the score", boxes=[best]),
    ]
    sentence = f"The region from {best.frame * shown.seconds_per_frame:.1f} s is nearest to prototype {prototype + 1}"
    number, *origin = network.origins[prototype].tolist()
    if number < 0:
        return Findings(panels, f"{sentence}, which was never projected onto a training clip.")
    name, segment = clip.training_clip(number)
    if segment:
        panels.append(filled(clip.spectrogram(f"The prototype, in {name}", segment))._replace(boxes=[region(*origin)]))
    return Findings(panels, f"{sentence}, which is a patch of the training clip {name}.")
