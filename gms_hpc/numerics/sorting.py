"""A fast argsort of many short columns. NumPy sorts 32-bit keys several times faster than it argsorts doubles."""

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel

type Orders = NDArray[np.uint32]

# The indices of a longer column would leave too few bits of a key for the value.
_MAX_PACKED_LENGTH = 4096


def argsort_columns(rows: Floats) -> Orders:
    """Return the indices that sort each column of `rows` (replicate, variable, observation), which must be finite."""
    sample_size = rows.shape[2]
    if sample_size > _MAX_PACKED_LENGTH:
        return np.argsort(rows).astype(np.uint32)
    columns = np.ascontiguousarray(rows).reshape(-1, sample_size)
    index_mask = 2 ** sample_size.bit_length() - 1
    keys = _pack_keys(columns, index_mask)
    keys.sort()
    orders, unresolved_mask = _unpack_keys(keys, columns, index_mask)
    if unresolved_mask.any():
        orders[unresolved_mask] = np.argsort(columns[unresolved_mask])
    return orders.reshape(rows.shape)


@kernel("i4[:, ::1](f8[:, ::1], i4)")
def _pack_keys(columns: Floats, index_mask: int) -> NDArray[np.int32]:
    """Return a sort key for each value of `columns`: its leading bits, with its index in the bits of `index_mask`.

    Each column's first value is subtracted, because a large offset would take up the leading bits.
    """
    shifted_values = np.empty(columns.shape, np.float32)
    keys = shifted_values.view(np.int32)
    for column in range(len(columns)):
        offset = columns[column, 0]
        for t in range(columns.shape[1]):
            shifted_values[column, t] = columns[column, t] - offset
        for t in range(columns.shape[1]):
            bits = keys[column, t]
            # Inverting the magnitude of negative floats makes integer order equal to floating-point order.
            ordered_bits = bits ^ ((bits >> 31) & 0x7FFFFFFF)
            keys[column, t] = (ordered_bits & ~index_mask) | t
    return keys


@kernel("Tuple((u4[:, ::1], b1[::1]))(i4[:, ::1], f8[:, ::1], u4)")
def _unpack_keys(sorted_keys: NDArray[np.int32], columns: Floats, index_mask: int) -> tuple[Orders, Bools]:
    """Return the sort orders in `sorted_keys`, and a mask of the columns whose order is still unresolved.

    Values whose leading bits collide are ordered by insertion sort, which gives up after 4n swaps in a column.
    """
    n = sorted_keys.shape[1]
    orders = np.empty(sorted_keys.shape, np.uint32)
    unresolved_mask = np.zeros(len(sorted_keys), np.bool_)
    collision_indices = np.empty(n, np.uint32)
    for column in range(len(sorted_keys)):
        keys = sorted_keys[column]
        order = orders[column]
        values = columns[column]
        for k in range(n):
            order[k] = keys[k] & index_mask
        collision_count = 0
        for k in range(n - 1):
            collision_count += bool(np.uint32(keys[k] ^ keys[k + 1]) <= index_mask)
        listed_count = np.uint64(0)
        for k in range(n - 1 if collision_count else 0):
            collision_indices[listed_count] = k
            listed_count += np.uint64(np.uint32(keys[k] ^ keys[k + 1]) <= index_mask)
        swap_count = 0
        for collision in range(listed_count):
            k = np.int64(collision_indices[collision])  # type: ignore[assignment]
            while k >= 0 and values[order[k]] > values[order[k + 1]] and swap_count < 4 * n:
                order[k], order[k + 1] = order[k + 1], order[k]
                k -= 1
                swap_count += 1
        unresolved_mask[column] = swap_count == 4 * n
    return orders, unresolved_mask
