"""Which training clips of a section are held out together."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcase_asd.data.dataset import Clip
from dcase_asd.detection.relations import Pair
from dcase_asd.networks.training.settings import Training
from dcase_asd.support.files import fingerprint

NEVER_HELD_OUT = -1

_SHUFFLED_FOLDS, _CONSECUTIVE_FOLDS = 5, 10
_SMALL = 100  # up to this many shuffled clips, each is its own fold: a small bank would miss a whole fold


class Folds(NamedTuple):
    numbers: NDArray[np.int64]  # (clips,): each clip's fold
    for_target_only: NDArray[np.bool_]  # (clips,): held out only so that the target domain has enough scores


def assign_folds(clips: Sequence[Clip], related: Iterable[Pair], training: Training | None, *, shuffled: bool) -> Folds:
    """A fold is scored by a scorer that was fitted without it. A network has one fold, which it never sees.

    The order depends on neither the recipe nor the seed, so that the members of a fusion share held-out clips.

    :param training: None without a network.
    :param shuffled: for the challenge's data, whose test clips are drawn from the same recordings as its training
        clips. A user's next clip comes from a new recording, so there clips that follow each other stay together.
    """
    key = fingerprint if shuffled else natural_order
    if any(clip.stop for clip in clips):  # folds are stretches of time, whatever else is related
        related = ()
    order, together = _related_clips_together(sorted(range(len(clips)), key=lambda n: key(clips[n].name)), related)
    domains = dict.fromkeys(clips[number].domain for number in order)
    strata = sorted(([n for n in order if clips[n].domain == domain] for domain in domains), key=len, reverse=True)
    folds = Folds(np.full(len(clips), NEVER_HELD_OUT), np.zeros(len(clips), bool))
    if training:
        for stratum in strata:
            usual = max(round(training.held_out * len(stratum)), 1 if stratum is strata[0] else 0)
            wanted = min(training.target_held_out, len(stratum) // 2) if clips[stratum[0]].domain == "target" else 0
            folds.numbers[stratum[: max(usual, wanted)] if shuffled else _spread_blocks(stratum, usual)] = 0
            folds.for_target_only[stratum[usual:wanted]] = True
    elif shuffled and not together:
        count = _SHUFFLED_FOLDS if len(clips) > _SMALL else _SMALL
        folds.numbers[np.concatenate(strata)] = np.arange(len(clips)) % count
    else:
        for stratum in strata:
            folds.numbers[stratum] = np.arange(len(stratum)) * _CONSECUTIVE_FOLDS // len(stratum)
    return folds


def natural_order(name: str) -> list[str]:
    """Sorts clip 2 before clip 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _related_clips_together(order: list[int], related: Iterable[Pair]) -> tuple[list[int], bool]:
    """The order with each clip's relatives right behind it, and whether most clips have relatives."""
    relatives: dict[int, list[int]] = {}
    for one, other in sorted(related):
        relatives.setdefault(one, []).append(other)
        relatives.setdefault(other, []).append(one)
    placed: dict[int, None] = {}
    for first in order:
        waiting = deque([first])
        while waiting:
            if (clip := waiting.popleft()) not in placed:
                placed[clip] = None
                waiting.extend(relatives.get(clip, ()))
    return list(placed), 2 * len(relatives) > len(order)


def _spread_blocks(order: list[int], count: int) -> list[int]:
    """Up to four runs of consecutive clips, spread evenly, so that no single hour or mode sets the threshold."""
    sizes = [len(block) for block in np.array_split(np.arange(count), min(4, max(1, count // 4)))]
    ends = [len(order) * (number + 1) // len(sizes) for number in range(len(sizes))]
    return [clip for size, end in zip(sizes, ends, strict=True) for clip in order[end - size : end]]
