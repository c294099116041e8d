"""Non-decreasing maps from standard normal values to skewed, ordinal and zero-inflated margins."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.numerics.tabulation import ElementwiseFunction, tabulate_function

Margins = Literal["lognormal", "exponential", "likert", "binary", "zero_inflated"]
# The values of the option `margins` that produce no ties.
CONTINUOUS_MARGINS = (None, "lognormal", "exponential")


class _OrdinalMargin(NamedTuple):
    lowest_category: float
    # The normal scores at which the category rises by one.
    thresholds: tuple[float, ...]


def _to_exponential(normal_scores: Floats) -> Floats:
    from scipy.special import log_ndtr

    return -log_ndtr(-normal_scores)


_SCORE_TRANSFORMS: dict[str, ElementwiseFunction] = {
    "lognormal": np.exp,
    "exponential": lambda scores: tabulate_function(_to_exponential)(scores),
    "zero_inflated": lambda scores: np.maximum(np.exp(scores) - 1.3, 0),
}
_ORDINAL_MARGINS = {
    "likert": _OrdinalMargin(1.0, (-0.3, 0.5, 1.1, 1.7)),
    "binary": _OrdinalMargin(0.0, (1.04,)),
}


def identity(values: Floats) -> Floats:
    """Return `values` unchanged. These are the normal scores of Gaussian rows."""
    return values


def compute_likert_thresholds(levels: int | None, shift: float) -> tuple[float, ...]:
    """Return the normal scores between `levels` equally likely categories, or the default ones, plus `shift`."""
    from scipy.special import ndtri

    thresholds = ndtri(np.arange(1, levels) / levels) if levels else np.array(_ORDINAL_MARGINS["likert"].thresholds)
    return tuple((thresholds + shift).tolist())


def apply_margins(
    values: Floats, margins: Margins, to_normal_scores: ElementwiseFunction, thresholds: tuple[float, ...] = ()
) -> Floats:
    """Transform `values`, which `to_normal_scores` maps to the standard normal, so that they have these `margins`.

    `thresholds` replace an ordinal margin's defaults. `to_normal_scores` can cost far more than drawing the values,
    so it is either tabulated or applied in reverse to the thresholds.
    """
    if margins in _SCORE_TRANSFORMS:
        scores = values if to_normal_scores is identity else tabulate_function(to_normal_scores)(values)
        return _SCORE_TRANSFORMS[margins](scores)
    margin = _ORDINAL_MARGINS[margins]
    categories = np.full(values.shape, margin.lowest_category)
    for threshold in _invert_thresholds(thresholds or margin.thresholds, to_normal_scores):
        categories += values > threshold
    return categories


@lru_cache(maxsize=64)
def _invert_thresholds(thresholds: tuple[float, ...], to_normal_scores: ElementwiseFunction) -> list[float]:
    """Return the values that `to_normal_scores` maps to `thresholds`."""
    from scipy.optimize import brentq

    def compute_score_error(arcsinh_value: float, threshold: float) -> float:
        return float(np.clip(to_normal_scores(np.sinh(arcsinh_value)), -40, 40)) - threshold

    # Cauchy quantiles span many orders of magnitude, so the search runs over their inverse hyperbolic sines.
    return [float(np.sinh(brentq(compute_score_error, -60, 60, (threshold,)))) for threshold in thresholds]
