"""The variance inflation of partial correlations from heteroscedastic or serially dependent rows.

An inflation is the ratio of a variance to its value for independent Gaussian rows.
"""

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs, get_pair_indices
from gms_hpc.selection.networks.partial_auto.diagnosis import compute_leverages
from gms_hpc.selection.networks.partial_auto.regressions import Regressions
from gms_hpc.selection.networks.partial_auto.serial_dependence import remove_sort_direction
from gms_hpc.selection.samples import compute_gram

# A row with leverage 1 is fitted exactly, and has no residual to rescale. This caps its weight at 1,000.
_MAX_LEVERAGE = 0.999
# A band of lags counts only if its squares exceed the noise by this factor. Otherwise noise would keep adding bands.
_MIN_SIGNAL_TO_NOISE = 1.05
# At a signal fraction of 1 the effective sample size would be 0. This caps the inflation at 99 (n − N)/N.
_MAX_SIGNAL_FRACTION = 0.99


def estimate_heteroscedastic_inflation(fit: Regressions) -> tuple[Floats, Floats]:
    """Return the inflation from residuals of `fit` that are large in the same rows, and the skew, as (replicate, pair).

    The skew is the product of the two residuals' skewnesses, which is √n times the skewness of the statistic.
    """
    n = fit.sample_size
    i, j = get_pair_indices(fit.variable_count)
    residuals = fit.residuals
    squares = _compute_corrected_squares(residuals, compute_leverages(fit.whitened_rows) + 1 / n)
    pair_inflation = _compute_fourth_moment_ratios(squares, fit)
    noise_variance = fit.dof**2 * _average_pair_products(squares * squares) - np.mean(pair_inflation**2, axis=1) / n
    third_moments = np.einsum("rvt,rvt,rvt->rv", residuals, residuals, residuals)
    skew = n * third_moments[:, i] * third_moments[:, j]
    # An edge between skewed columns itself raises the fourth moment. Without this term it would lose power.
    pair_inflation -= skew * fit.correlations
    # The pairs' estimates are shrunk to their mean, except for the part of their variance that exceeds the noise.
    mean_inflation = pair_inflation.mean(axis=1, keepdims=True)
    total_variance = pair_inflation.var(axis=1, keepdims=True)
    reliability = np.maximum(total_variance - noise_variance[:, None], 0) / np.maximum(total_variance, 1e-300)
    return mean_inflation + reliability * (pair_inflation - mean_inflation), skew


def estimate_serial_inflation(fit: Regressions, is_common: bool) -> Floats:
    """Return the inflation (replicate, pair) from serial dependence between the rows of `fit`.

    Each pair gets the overlap of its own two spectra. If the dependence `is_common` to most directions, the regressions
    absorb a part of it, and two estimates from all pairs are lower bounds too. The cosine transform preserves
    partial correlations, and turns serial dependence into heteroscedasticity across the frequencies.
    """
    from scipy.fft import dct

    cosine_coefficients = dct(fit.whitened_rows, norm="ortho")[:, :, 1:]
    spectra = _compute_corrected_squares(fit.loadings @ cosine_coefficients, compute_leverages(cosine_coefficients))
    pair_inflation = fit.dof * _compute_spectral_overlaps(spectra)
    if not is_common:
        return np.maximum(pair_inflation, 1)
    pooled_inflation = _compute_fourth_moment_ratios(spectra, fit).mean(axis=1)
    common_inflation = np.maximum(pooled_inflation, estimate_hat_matrix_inflation(fit.whitened_rows))
    return np.maximum(pair_inflation, np.maximum(common_inflation, 1)[:, None])


def estimate_spectral_inflation(unit_columns: Floats) -> Floats:
    """Return the serial inflation (replicate, pair) of marginal correlations, from the columns' spectra alone.

    `unit_columns` (replicate, variable, observation) must be centered and have norm 1.
    """
    from scipy.fft import dct

    frequency_count = unit_columns.shape[2] - 1
    spectra = dct(unit_columns, norm="ortho")[:, :, 1:] ** 2
    pooled_inflation = frequency_count * _average_pair_products(spectra)[:, None]
    return np.maximum(frequency_count * _compute_spectral_overlaps(spectra), np.maximum(pooled_inflation, 1))


def estimate_hat_matrix_inflation(whitened_rows: Floats) -> Floats:
    """Return each replicate's inflation, estimated from the hat matrix of `whitened_rows` near its diagonal.

    Unlike a spectrum, this detects blocks of similar rows. If the squares of the expected hat matrix sum to qN, the
    inflation is q(n − N) / ((1 − q)N).
    """
    whitened_rows = remove_sort_direction(whitened_rows)
    replicate_count, _, n = whitened_rows.shape
    leverages = compute_leverages(whitened_rows)
    rank = np.maximum(np.rint(leverages.sum(axis=1)), 1)  # A collinear sample is all zeros.
    # All squares sum to the rank. Those outside the band are noise, from which the noise inside the band is estimated.
    off_diagonal_sum = rank - (leverages**2).sum(axis=1)
    outside_sum = off_diagonal_sum
    outside_cell_count = np.full(replicate_count, n * (n - 1.0))
    is_growing = np.ones(replicate_count, bool)
    lags, widths = _build_geometric_bands(1, n // 4)
    for lag, width in zip(lags, widths, strict=True):
        lagged_products = np.einsum("rvt,rvt->rt", whitened_rows[:, :, lag:], whitened_rows[:, :, :-lag])
        lag_sum = (lagged_products**2).sum(axis=1)
        is_growing &= lag_sum > _MIN_SIGNAL_TO_NOISE * (n - lag) * outside_sum / outside_cell_count
        if not is_growing.any():
            break
        outside_sum = np.where(is_growing, outside_sum - 2 * width * lag_sum, outside_sum)
        outside_cell_count = np.where(is_growing, outside_cell_count - 2 * width * (n - lag), outside_cell_count)
    noise_sum = n * (n - 1) * np.maximum(outside_sum, 0) / outside_cell_count
    signal_fraction = np.minimum(rank / n + (off_diagonal_sum - noise_sum) / rank, _MAX_SIGNAL_FRACTION)
    return (n - rank) / rank * signal_fraction / (1 - signal_fraction)


def _compute_spectral_overlaps(spectra: Floats) -> Floats:
    """Return the inner product (replicate, pair) of each pair's `spectra`, after averaging within frequency bands."""
    starts, widths = _build_geometric_bands(0, spectra.shape[2])
    return _sum_pair_products(np.add.reduceat(spectra, starts, axis=2) / np.sqrt(widths))


def _compute_corrected_squares(residuals: Floats, leverages: Floats) -> Floats:
    """Return the squared `residuals`, corrected for the `leverages` by which a few large rows would mask themselves."""
    leverages = np.minimum(leverages, _MAX_LEVERAGE)
    normalization = 1 - (leverages**2).sum(axis=1, keepdims=True) / leverages.sum(axis=1, keepdims=True)
    squares = residuals**2
    squares *= (np.sqrt(normalization) / (1 - leverages))[:, None]
    return squares


def _compute_fourth_moment_ratios(squares: Floats, fit: Regressions) -> Floats:
    """Return each pair's mean product of `squares`, divided by its value for independent Gaussian rows in `fit`."""
    return fit.dof * _sum_pair_products(squares) / (1 + 2 * fit.correlations**2)


def _sum_pair_products(values: Floats) -> Floats:
    """Return the inner product (replicate, pair) of each pair of variables in `values` (replicate, variable, :)."""
    i, j = get_pair_indices(values.shape[1])
    # C order makes later sums over a replicate's pairs round identically in any batch.
    return np.ascontiguousarray(compute_gram(values)[:, i, j])


def _average_pair_products(values: Floats) -> Floats:
    """Return the mean over the pairs of `_sum_pair_products`, for non-negative `values`, without forming each."""
    sums = values.sum(axis=1)
    return (np.vecdot(sums, sums) - np.vecdot(values, values).sum(axis=1)) / (2 * count_pairs(values.shape[1]))


def _build_geometric_bands(start: int, stop: int) -> tuple[list[int], Floats]:
    """Split `range(start, stop)` into bands whose width is a quarter of their start. Return their starts and widths."""
    starts = []
    while start < stop:
        starts.append(start)
        start += max(start // 4, 1)
    return starts, np.diff([*starts, stop])
