"""Differences between two methods on the same graphs, which have far less variance than either mean."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gms_hpc.core.axes import CELL_AXES
from gms_hpc.numerics.running_moments import RunningMoments
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.storage.reader import SelectionBlock

_RIVAL_COLUMNS = {
    "method": "rival",
    "network": "rival_network",
    "procedure": "rival_procedure",
    "mean": "rival_mean",
    "se": "rival_se",
    "is_sweep": "rival_is_sweep",
}


def build_pairs(settings: SettingTable, rows: pd.DataFrame, rival_rows: pd.DataFrame) -> pd.DataFrame:
    """Join each of `rows` to the `rival_rows` of its setting and metric."""
    key_columns = [*settings.setting_axes, "metric"]
    return rows.merge(rival_rows[[*key_columns, *_RIVAL_COLUMNS]].rename(columns=_RIVAL_COLUMNS), on=key_columns)


def estimate_differences(settings: SettingTable, pairs: pd.DataFrame, blocks: Iterable[SelectionBlock]) -> pd.DataFrame:
    """Add to `pairs` the mean "difference" from the rival, its "se" and its "unit_count", in one pass over `blocks`."""
    summary = settings.summary
    if summary.sampling_unit == "sample":  # The file has no single samples, so the standard error is an upper bound.
        return pairs.assign(
            difference=pairs["mean"] - pairs["rival_mean"],
            se=pairs["se"] + pairs["rival_se"],
            unit_count=summary.get_unit_counts(pairs),
        )
    axes = (*summary.point_axes, *CELL_AXES, "metric")

    def find_indices(columns: dict[str, str]) -> np.ndarray:
        return np.array(
            [pd.Index(summary.coordinates[axis]).get_indexer(pairs[columns.get(axis, axis)]) for axis in axes]
        )

    indices, rival_indices = find_indices({}), find_indices(_RIVAL_COLUMNS)
    moments = RunningMoments((len(pairs),))
    for block in blocks:
        values = summary.reduce_to_units(block.arrays["metrics"])
        # The block covers a range of each point axis, and the whole of every other axis.
        starts = np.zeros((len(axes), 1), int)
        starts[: len(summary.point_axes), 0] = [axis_slice.start or 0 for axis_slice in block.hyperslab[1:]]
        stops = starts + np.array(values.shape[1:])[:, None]
        mask = ((starts <= indices) & (indices < stops)).all(axis=0)
        method_values = values[:, *(indices[:, mask] - starts)]
        rival_values = values[:, *(rival_indices[:, mask] - starts)]
        with np.errstate(invalid="ignore"):  # Infinite values give no difference.
            differences = method_values - rival_values
        moments.add_block(differences, (mask,))
    return pairs.assign(difference=moments.mean, se=moments.standard_error, unit_count=moments.count)
