"""*Twins* are pictures with the same pixels and different keys, as a disc has at every angle.

No puzzle may have two of them among its choices.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Twins:
    pictures: np.ndarray
    """Ascending."""
    groups: np.ndarray
    """For each of them, a number that its twins share."""

    @classmethod
    def find(cls, pictures: np.ndarray, keys: np.ndarray, digests: np.ndarray) -> "Twins | None":
        """Among ascending `pictures`, given the key of each and a hash of its panel."""
        order = np.argsort(digests)
        same_pixels = np.diff(digests[order]) == 0
        other_key = np.diff(keys[order]) != 0
        repeated = np.unique(digests[order][1:][same_pixels & other_key])
        if not len(repeated):
            return None
        is_twin = np.isin(digests, repeated)
        return cls(pictures[is_twin], np.searchsorted(repeated, digests[is_twin]))

    def meet_in(self, choices: np.ndarray) -> np.ndarray:
        """For pictures (N, A): whether two in a row are twins."""
        places = np.searchsorted(self.pictures, choices).clip(max=len(self.pictures) - 1)
        # Any other picture gets a negative number of its own.
        groups = np.where(self.pictures[places] == choices, self.groups[places], -1 - np.arange(choices.shape[1]))
        return (np.diff(np.sort(groups, axis=1), axis=1) == 0).any(axis=1)

    @property
    def largest_group(self) -> np.ndarray:
        return self.pictures[self.groups == np.bincount(self.groups).argmax()]
