"""Explaining a nearest-neighbour score."""

import numpy as np

from dcase_asd.challenge.editions import Section
from dcase_asd.detection.scorers.neighbours import NearestNeighbour, part_for
from dcase_asd.evaluation.explanation.explained_clip import ExplainedClip, Findings
from dcase_asd.evaluation.explanation.picture import Box, Grid, Panel, band_of
from dcase_asd.features.sound_views import RANGES, SoundViews
from dcase_asd.features.spectral_views import SpectralViews
from dcase_asd.support.progress import SILENT

_MARKED = 3


def explain_neighbours(clip: ExplainedClip, scorer: NearestNeighbour) -> Findings:
    section = Section.of(clip.group)
    embedding = clip.detector.embed(clip.features, [clip.group], SILENT)
    state, features = part_for(clip.detector.scorer_state(section), embedding[0]), clip.detector.features
    distances = scorer.band_distances(state, embedding)[:, 0]  # (bands, references)
    by_band = np.sort(distances, axis=1)[:, : scorer.k].mean(axis=1)
    shown = clip.spectrogram(clip.segment.file.name, clip.segment)
    title = "Distance to the nearest normal clips in each band"
    if isinstance(features, SoundViews | SpectralViews) and scorer.per_band:
        views, edges = features.views, features.range_edges()
        of_worst_channel = by_band.reshape(len(features.channel_numbers), -1).max(axis=0)
        by_band, rim = np.split(of_worst_channel, [len(views) * RANGES])
        names = [[f"{view[i] / 1000:.1f}-{view[i + 1] / 1000:.1f} kHz" for i in range(RANGES)] for view in edges]
        worst = [divmod(int(band), RANGES) for band in by_band.argsort()[::-1][:_MARKED]]
        heights = [
            band_of(edges[view, i : i + 2].tolist(), shown.values.shape[1], shown.top_hz, shown.rate)
            for view, i in worst
        ]
        shown = shown._replace(boxes=[Box(0, low, len(shown.values), high - low) for low, high in heights])
        grid = Grid(title, by_band.reshape(len(views), RANGES), views, names)
        sentence = f"Least normal: {'; '.join(f'{views[view]} at {names[view][i]}' for view, i in worst)}."
        if rim.size and rim[0] > by_band.max():
            sentence = f"A tone above {edges[-1, -1] / 1000:.1f} kHz stands out most. {sentence}"
    else:
        grid = Grid(title, by_band[None], [""], [[f"band {band + 1}" for band in range(len(by_band))]])
        sentence = f"Least normal: band {by_band.argmax() + 1} of {len(by_band)}."
    panels: list[Panel] = [shown, grid]
    if scorer.references == "all":  # other references are not clips
        bank = [
            number
            for number, other in enumerate(clip.detector.record.clips)
            if other.machine == section.machine and (other.section == section.number or not scorer.per_section)
        ]
        name, segment = clip.training_clip(bank[state["rows"][distances.mean(axis=0).argmin()]])
        sentence += f" The nearest normal clip is {name}."
        if segment:
            panels.append(clip.spectrogram(f"Nearest normal: {name}", segment)._replace(boxes=shown.boxes))
    return Findings(panels, sentence)
