"""Cubic spline lookup tables for expensive smooth functions, accurate to eleven digits."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.core.jit import kernel

type ElementwiseFunction = Callable[[Floats], Floats]

_MAX_ARGUMENT = 16
_INTERVALS_PER_UNIT = 512
_RELATIVE_TOLERANCE = 1e-11


@lru_cache(maxsize=16)
def tabulate_function(function: ElementwiseFunction) -> ElementwiseFunction:
    """Return a faster equivalent of `function`, which must be finite on [−16, 16].

    The result calls `function` itself outside that range, and in the intervals where the spline is not accurate.
    """
    from scipy.interpolate import CubicSpline

    knots = np.arange(-_MAX_ARGUMENT * _INTERVALS_PER_UNIT, _MAX_ARGUMENT * _INTERVALS_PER_UNIT + 1.0)
    spline = CubicSpline(knots, function(knots / _INTERVALS_PER_UNIT))
    midpoints = knots[:-1] + 0.5
    exact_values = function(midpoints / _INTERVALS_PER_UNIT)
    is_accurate = np.isclose(spline(midpoints), exact_values, rtol=_RELATIVE_TOLERANCE, atol=0)
    coefficients = np.ascontiguousarray(spline.c.T)
    coefficients[~is_accurate] = np.nan

    def evaluate_table(arguments: Floats) -> Floats:
        values = _evaluate_spline(np.ravel(arguments), coefficients).reshape(np.shape(arguments))
        fallback_mask = np.isnan(values)
        values[fallback_mask] = function(arguments[fallback_mask])
        return values

    return evaluate_table


@kernel("f8[::1](f8[::1], f8[:, ::1])", reorder_sums=True)
def _evaluate_spline(arguments: Floats, coefficients: Floats) -> Floats:
    """Evaluate the spline with `coefficients` (interval, 4) at `arguments`. The value outside its range is NaN."""
    values = np.full(len(arguments), np.nan)
    for k in range(len(arguments)):
        if abs(arguments[k]) < _MAX_ARGUMENT:
            knot = np.floor(arguments[k] * _INTERVALS_PER_UNIT)
            interval = np.uint64(knot + _MAX_ARGUMENT * _INTERVALS_PER_UNIT)
            offset = arguments[k] * _INTERVALS_PER_UNIT - knot
            value = coefficients[interval, 0] * offset + coefficients[interval, 1]
            value = value * offset + coefficients[interval, 2]
            values[k] = value * offset + coefficients[interval, 3]
    return values
