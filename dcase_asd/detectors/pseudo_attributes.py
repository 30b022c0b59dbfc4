"""Stand-ins for attributes that an edition hides: clusters of clips that sound alike."""

from collections.abc import Sequence

import numpy as np

from dcase_asd.features.profile import Profile

_FEWEST_CLIPS_A_CLUSTER = 5  # on average


def cluster_sounds(profiles: Sequence[Profile], count: int) -> list[int]:
    """Each clip's cluster, by Ward's method on the mean spectra."""
    count = min(count, len(profiles) // _FEWEST_CLIPS_A_CLUSTER)
    if count < 2:
        return [1] * len(profiles)
    from scipy.cluster.hierarchy import fcluster, ward

    return fcluster(ward(np.array([profile.shape for profile in profiles])), count, "maxclust").tolist()
