"""A coverage is a mask (cell, metric) of the results that a partial task already has."""

import base64
import zlib
from collections.abc import Mapping

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axes import METRIC_ARRAYS


def expand_coverage(rows: Mapping[str, Floats], coverage: Bools) -> dict[str, Bools]:
    """Return the mask of the columns that `coverage` includes, for each array (task, column) in `rows`.

    The arrays that describe the model are always complete, and get no mask.
    """
    cell_mask = coverage[:, 0]
    matrix_count = rows["failures"].shape[-1] // len(cell_mask)
    outcome_count = rows["counts"].shape[-1] // rows["failures"].shape[-1]
    masks = dict.fromkeys(METRIC_ARRAYS, coverage.ravel())
    masks["counts"] = cell_mask.repeat(outcome_count)
    masks["failures"] = cell_mask
    return {name: np.tile(mask, matrix_count) for name, mask in masks.items() if name in rows}


def encode_coverage(coverage: Bools) -> str:
    """Return `coverage` as compressed text, for the file's attribute `coverages`."""
    return base64.b64encode(zlib.compress(coverage.tobytes())).decode()


def decode_coverage(text: str, metric_count: int) -> Bools:
    """Return the mask (cell, metric) that `encode_coverage` wrote as `text`."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), bool).reshape(-1, metric_count)
