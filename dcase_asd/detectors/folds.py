"""Which training clips are held out together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dcase_asd.challenge.editions import Section
from dcase_asd.data.dataset import Clip
from dcase_asd.files import fingerprint

NEVER_HELD_OUT = -1

_FOLDS = 5
_SMALL = 100  # up to this many clips in a section, each is its own fold: a small bank would miss a whole fold


def assign_folds(clips: Sequence[Clip], network_share: float | None) -> NDArray[np.int64]:
    """Each clip's fold. A fold is scored by a scorer fitted without it, and a network sees no fold at all.

    The order follows from the names alone, so that all recipes and seeds share held-out clips, which a fusion needs.

    :param network_share: None without a network. Networks take too long to train again and again, so they have one
        fold with this share of the clips.
    """
    strata: dict[Section, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in sorted(range(len(clips)), key=lambda number: fingerprint(clips[number].name)):
        strata[Section.of(clips[number])][clips[number].domain].append(number)
    folds = np.full(len(clips), NEVER_HELD_OUT)
    for by_domain in strata.values():
        largest_first = sorted(by_domain.values(), key=len, reverse=True)
        if network_share is None:
            numbers = np.concatenate(largest_first)
            folds[numbers] = np.arange(len(numbers)) % (_FOLDS if len(numbers) > _SMALL else _SMALL)
            continue
        for stratum in largest_first:
            folds[stratum[: round(network_share * len(stratum))]] = 0
        folds[largest_first[0][0]] = 0
    # Copies of one recording share a fold. Otherwise each would match the other and pull the threshold down.
    shared: dict[tuple[Section, str], int] = {}
    for clip, fold in zip(clips, folds.tolist(), strict=True):
        key = (Section.of(clip), clip.digest)
        shared[key] = max(fold, shared.get(key, NEVER_HELD_OUT))
    return np.array([shared[Section.of(clip), clip.digest] for clip in clips])
