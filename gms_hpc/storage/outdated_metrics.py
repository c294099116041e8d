"""The optional metrics in a file of format 3 or older that this release could compute differently."""

from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools
from gms_hpc.core.axes import PAIR_OUTCOMES, VARIANCES
from gms_hpc.storage.reader import ResultFile

# A variance from raw sums of squares has few correct digits below this fraction of the squared mean.
_CANCELLATION_RATIO = 1e-10


class _ValueMasks(NamedTuple):
    """Masks (cell, metric), each true if its condition holds for any matrix of the file."""

    has_value: Bools
    lacks_value: Bools
    has_cancellation: Bools


def list_outdated_metrics(file: ResultFile) -> list[str]:
    """Name each such metric in `file`, with the cause. A revision cannot express this: it depends on the results."""
    header = file.header
    metadata_by_label = header.get_document("metric_traits")
    metrics = [metadata_by_label[label] for label in header.coordinates.get("metric", ())]
    if all(metric["is_standard"] for metric in metrics):
        return []
    is_plugin = np.array(["identity" in metric for metric in metrics])
    masks = _scan_values(file, is_plugin)
    has_dropped_matrix = (masks.lacks_value & (masks.has_value | is_plugin)).any(axis=0)
    components = header.get_document("components")
    has_sweep = any(procedure["curve"] for procedure in components["procedure"].values())
    # KL has a revision under exactly those distributions whose true matrix is not K.
    has_other_matrix = any("KL" in distribution["revisions"] for distribution in components["distribution"].values())
    metric_masks_by_cause = {
        "one sample without a value dropped its whole matrix": has_dropped_matrix,
        "it was given K, which is not the true matrix of every distribution": is_plugin & has_other_matrix,
        "it was not computed again when a sweep grew": is_plugin & has_sweep,
        "its variance may have lost its digits to rounding": is_plugin & masks.has_cancellation.any(axis=0),
    }
    lines = []
    for cause, metric_mask in metric_masks_by_cause.items():
        lines += [f"the metric {label}: {cause}" for label in header.coordinates["metric"][metric_mask]]
    return lines


def _scan_values(file: ResultFile, is_plugin: Bools) -> _ValueMasks:
    """Read all the means and variances in `file`. `is_plugin` has one entry for each metric."""
    cell_count = int(np.prod(file.header.get_shape(file.header.cell_axes)))
    has_value, lacks_value, has_cancellation = np.zeros((3, cell_count, len(is_plugin)), bool)
    for block in file.read_blocks():
        means = block.rows["metrics"].reshape(-1, cell_count, len(is_plugin))
        counts = block.rows["counts"].reshape(-1, cell_count, len(PAIR_OUTCOMES), 1)
        tp, fp, fn, tn = np.moveaxis(counts, 2, 0)
        # On an empty or a complete graph, a built-in metric has a value on all samples or on none.
        expects_value = np.where(is_plugin, ~np.isnan(tp), (tp + fn > 0) & (fp + tn > 0))
        has_value |= (~np.isnan(means)).any(axis=0)
        lacks_value |= (np.isnan(means) & expects_value).any(axis=0)
        if VARIANCES in block.rows:
            variances = block.rows[VARIANCES].reshape(means.shape)
            has_cancellation |= (variances < _CANCELLATION_RATIO * means**2).any(axis=0)
    return _ValueMasks(has_value, lacks_value, has_cancellation)
