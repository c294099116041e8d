"""The map between a column's values and the scores of unit variance in which it is imputed."""

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.numerics.polychoric import PolychoricFit, compute_tie_variance_loss
from gms_hpc.numerics.ranks import compute_normal_scores
from gms_hpc.selection.samples import standardize_columns

# Ties remove this fraction of the latent variance at about 20 categories. A finer column counts as continuous.
_ORDINAL_VARIANCE_LOSS = 0.005
_MAX_CATEGORY_COUNT = 100


class ColumnScale:
    """The `scores` of one column's `observed_values`, and their inverse map.

    An ordinal column gets the scores of its latent variable. A continuous one gets normal scores if `is_skewed`, and is
    otherwise standardized.
    """

    def __init__(self, observed_values: Floats, is_skewed: bool) -> None:
        # Whether an imputed value must be one of the observed values.
        self.is_ordinal = compute_tie_variance_loss(observed_values[None, None])[0, 0] > _ORDINAL_VARIANCE_LOSS
        if self.is_ordinal:
            self.scores = standardize_columns(PolychoricFit(observed_values[None]).scores[0])
        elif is_skewed:
            self.scores = compute_normal_scores(observed_values[None, None])[0, 0]
        else:
            self.scores = standardize_columns(observed_values)
        self._unique_scores, first_indices, self._counts = np.unique(self.scores, return_index=True, return_counts=True)
        self._unique_values = observed_values[first_indices]

    def compute_categories(self) -> tuple[Floats, Floats]:
        """Return the sorted scores that an imputed value can have, and their relative frequencies.

        More than `_MAX_CATEGORY_COUNT` categories are reduced to that many quantiles and the two extremes.
        """
        scores, counts = self._unique_scores, self._counts
        if len(scores) > _MAX_CATEGORY_COUNT:
            probabilities = (np.arange(_MAX_CATEGORY_COUNT) + 0.5) / _MAX_CATEGORY_COUNT
            quantiles = np.quantile(self.scores, probabilities, method="nearest")
            scores, counts = np.unique([*quantiles, scores[0], scores[-1]], return_counts=True)
        return scores, counts / counts.sum()

    def convert_to_values(self, scores: Floats) -> Floats:
        """Map `scores` to the nearest category or, in a continuous column, by linear interpolation or extrapolation."""
        known_scores, known_values = self._unique_scores, self._unique_values
        if self.is_ordinal:
            midpoints = (known_scores[1:] + known_scores[:-1]) / 2
            return known_values[np.searchsorted(midpoints, scores)]
        overshoot = scores - np.clip(scores, known_scores[0], known_scores[-1])
        return np.interp(scores, known_scores, known_values) + overshoot * np.ptp(known_values) / np.ptp(known_scores)
