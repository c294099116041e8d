"""`Power`, the result of `power`, and the estimation of sample sizes from simulated TPR curves."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.data_analysis.result import Selection
from gms_hpc.errors import GmsError, format_option
from gms_hpc.workflows.power.effect_source import EffectSource

_PILOT_QUANTILES = (0.05, 0.5, 0.95)
# Across a range of sample sizes with this ratio, the TPR changes by about ±0.07.
_MAX_NARROW_RATIO = 1.5
# The prefix of the columns about the edges of at least `at_least`.
_AT_LEAST_PREFIX = "at_least_"


class SampleSizeEstimate(NamedTuple):
    """The sample size that reaches the target, and its range. Each is None if it is outside the simulated sizes."""

    sample_size: int | None
    low: int | None
    high: int | None

    @property
    def is_narrow(self) -> bool:
        """Whether the range is narrow enough for a single sample size to be meaningful."""
        return bool(self.low and self.high and self.high <= _MAX_NARROW_RATIO * self.low)


@dataclass
class Power:
    """The sample size at which a method reaches the target TPR.

    Attributes
    ----------
    sample_size, low, high
        For the selected edges, or for the model's. From a pilot, the range holds 90% of the plausible models.
    at_least
        The same three for all edges that are at least as strong as that option. None if there is no such edge.
        A small pilot cannot tell how many lie just above it. Then only the range is given, and its size is None.
    curve
        By sample size: the `TPR`, which from a pilot is the median model's, its range `low` to `high`, and the same
        three for `at_least`. An assumed model also has its `FDR`, which a pilot cannot tell.
    selection, notes
        The pilot's graph, and what was allowed for.
    full_curve
        `curve` with the sizes that were simulated between the requested ones. The estimates are interpolated on it.
    """

    sample_size: int | None
    low: int | None
    high: int | None
    at_least: SampleSizeEstimate | None
    curve: pd.DataFrame
    selection: Selection | None
    notes: list[str]
    full_curve: pd.DataFrame


def build_power(
    metrics: dict[str, Floats],
    row_counts: Ints,
    requested_row_counts: list[int],
    source: EffectSource,
    target: float,
    at_least: float | None,
) -> Power:
    """Estimate the sample sizes that reach the TPR `target`, from the simulated models of `source`.

    Parameters
    ----------
    metrics
        The values of TPR and FDR, each as (model, generator, sample size).
    row_counts
        The number of the user's rows that each simulated sample size stands for.
    requested_row_counts
        The rows of `Power.curve`, or none for all.
    at_least
        The minimum strength of the edges that the second estimate is about.
    """
    has_result = np.isfinite(metrics["TPR"][:, 0]).any(axis=0)
    if not has_result.any():
        raise GmsError(
            "the method has no result at any of these sample sizes. "
            f"Give larger ones with {format_option('sample_size')}."
        )
    row_counts = row_counts[has_result]
    is_pilot = source.selection is not None
    bands = _compute_tpr_bands(metrics["TPR"][:, :, has_result], source)
    estimates = {prefix: _estimate_sample_size(row_counts, band, target) for prefix, band in bands.items()}
    notes = _list_notes(bands, row_counts[0], source, target, at_least)
    at_least_estimate = estimates.get(_AT_LEAST_PREFIX)
    if is_pilot and at_least_estimate and at_least_estimate.sample_size:
        is_reliable = source.resolves_at_least and at_least_estimate.is_narrow
        if not is_reliable:
            at_least_estimate = at_least_estimate._replace(sample_size=None)
            notes.append(
                f"The selected edges are a known set, but the pilot only estimates which edges reach {at_least:g}. "
                "Those get a single size only from a large pilot with a narrow range."
            )

    columns: dict[str, Floats] = {}
    for prefix, (low, middle, high) in bands.items():
        columns |= {f"{prefix}TPR": middle, f"{prefix}low": low, f"{prefix}high": high}
    if not is_pilot:
        columns["FDR"] = np.nanmean(metrics["FDR"][:, 0, has_result], axis=0)
    full_curve = pd.DataFrame(columns, pd.Index(row_counts, name="sample_size"))
    return Power(
        *estimates[""],
        at_least=at_least_estimate,
        curve=full_curve[full_curve.index.isin(requested_row_counts)] if requested_row_counts else full_curve,
        selection=source.selection,
        notes=notes,
        full_curve=full_curve,
    )


def _compute_tpr_bands(tpr: Floats, source: EffectSource) -> dict[str, Floats]:
    """Return the low, middle and high curve of each estimate by its column prefix, unless under 2 models have one.

    `tpr` is (model, generator, sample size). A pilot's band spans its models. An assumed model is always the same,
    so its band is the 95% interval of the Monte Carlo error.
    """
    generator_curves = list(tpr.swapaxes(0, 1))
    if source.has_only_strong_edges:
        generator_curves.append(generator_curves[0])
    bands = {}
    for prefix, raw_curves in zip(("", _AT_LEAST_PREFIX), generator_curves, strict=False):
        curves = pd.DataFrame(raw_curves).dropna(how="all").bfill(axis=1).ffill(axis=1).to_numpy()
        if len(curves) < 2:
            continue
        if source.selection is not None:
            bands[prefix] = np.quantile(curves, _PILOT_QUANTILES, axis=0)
        else:
            standard_errors = curves.std(axis=0, ddof=1) / len(curves) ** 0.5
            bands[prefix] = curves.mean(axis=0) + np.outer([-1.96, 0, 1.96], standard_errors)
    return bands


def _estimate_sample_size(row_counts: Ints, band: Floats, target: float) -> SampleSizeEstimate:
    """Find where each curve of `band` reaches `target`. The high curve gives the low end of the range."""
    low_curve, middle_curve, high_curve = band
    return SampleSizeEstimate(
        sample_size=_interpolate_crossing(row_counts, middle_curve, target),
        low=_interpolate_crossing(row_counts, high_curve, target),
        high=_interpolate_crossing(row_counts, low_curve, target),
    )


def _interpolate_crossing(row_counts: Ints, curve: Floats, target: float) -> int | None:
    """Interpolate in log `row_counts` where `curve` first reaches `target`. None if it starts there or stays below."""
    reached_indices = np.flatnonzero(curve >= target)
    if not len(reached_indices) or reached_indices[0] == 0:
        return None
    bracket = slice(reached_indices[0] - 1, reached_indices[0] + 1)
    log_row_count = np.interp(target, curve[bracket], np.log(row_counts[bracket]))
    return math.ceil(round(np.exp(log_row_count), 6))


def _list_notes(
    bands: dict[str, Floats], min_row_count: int, source: EffectSource, target: float, at_least: float | None
) -> list[str]:
    """Return the notes of `source`, and notes on its efficiency and on each estimate that `bands` cannot give."""
    notes = list(source.notes)
    for prefix, (_, middle_curve, _) in bands.items():
        if middle_curve[0] >= target:
            subject = f"all edges of at least {at_least:g}" if prefix else "the edges"
            notes.append(
                f"For {subject}, a TPR of {target:g} is reached already at n = {min_row_count:,}, "
                "the smallest size tried."
            )
    if source.relative_efficiency < 1:
        notes.append(
            f"The pilot's effective sample size is {source.relative_efficiency:.2g} times its number of rows. "
            "The sizes allow for that."
        )
    if at_least and _AT_LEAST_PREFIX not in bands:
        notes.append(f"No edge is as strong as {at_least:g}, so {format_option('at_least')} has no answer.")
    return notes
