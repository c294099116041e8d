"""The encoding of a table for the page's script: a few small blocks of labels, and compressed arrays of numbers.

Each block lists the combinations of some axes that occur. The index of a value in the arrays is the sum of the
offsets of one row from each block, plus the index of its metric.
"""

import base64
import math
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gms_hpc.errors import InputError, format_option

MAX_VALUES = 5_000_000
_ALL_BITS = 0xFFFFFFFF
# The bits of each column's float32 that are stored: six digits of a mean, four of its error, and counts in full.
_BIT_MASKS = {"mean": _ALL_BITS, "se": 0xFFFFFF00, "models": _ALL_BITS, "failures": _ALL_BITS, "point_flags": _ALL_BITS}


def format_narrowing_hint() -> str:
    """Return the sentence that tells the user how to make a report smaller."""
    return f"Narrow it with {format_option('where')}, as in {format_option('where', {'alpha': 0.05})}."


def pack_table(
    table: pd.DataFrame, blocks: Sequence[pd.DataFrame], metrics: list[str]
) -> tuple[list[int], dict[str, str]]:
    """Return the stride of each of `blocks`, and each numeric column of `table` as an encoded array.

    An array has the shape (*blocks, metrics), and is NaN where `table` has no row.
    """
    shape = [*map(len, blocks), len(metrics)]
    value_count = math.prod(shape)
    if value_count > MAX_VALUES:
        raise InputError(
            f"the report would hold {value_count:,} values, and the limit is {MAX_VALUES:,}. {format_narrowing_hint()}"
        )
    strides = [math.prod(shape[index + 1 :]) for index in range(len(blocks))]
    flat_indices = pd.Index(metrics).get_indexer(table["metric"])
    for block, stride in zip(blocks, strides, strict=True):
        row_indices = pd.MultiIndex.from_frame(block).get_indexer(pd.MultiIndex.from_frame(table[list(block)]))
        flat_indices += stride * row_indices
    arrays = {}
    for column, bit_mask in _BIT_MASKS.items():
        if column in table:
            values = np.full(value_count, np.nan, "<f4")
            values[flat_indices] = table[column]
            arrays[column] = _encode_array(values.view("<u4") & bit_mask)
    return strides, arrays


def _encode_array(words: NDArray[np.uint32]) -> str:
    """Return `words` byte-shuffled, deflated and in Base64. Shuffling groups the exponents, which compress well."""
    planes = words.astype("<u4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes())).decode()
