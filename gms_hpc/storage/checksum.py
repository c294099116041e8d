"""A task's 64-bit checksum: its state in the upper half, and the CRC-32 of its rows in the lower half."""

import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.storage.coverage import expand_coverage

# The states of a task. The state PARTIAL + i means that it has the results in the file's coverage i.
UNFINISHED = 0
COMPLETE = 1
PARTIAL = 2

type Checksums = NDArray[np.uint64]

_STATE_SHIFT = np.uint64(32)


def compute_checksums(tasks: Ints, rows: Mapping[str, Floats], states: Ints | int = COMPLETE) -> Checksums:
    """Return the checksum of each of the `tasks`, from its `states` and its row in each array (task, column).

    The CRC-32 starts from the task's index, and covers the arrays in `rows` in the order of their names.
    """
    joined_rows = np.concatenate([rows[name] for name in sorted(rows)], axis=1, dtype="<f8")
    crcs = [zlib.crc32(row, task) for task, row in zip(tasks.tolist(), joined_rows, strict=True)]
    return np.array(states, "<u8") << _STATE_SHIFT | np.array(crcs, "<u8")


def get_states(checksums: Checksums) -> Ints:
    """Return the state that each of the `checksums` records, without verifying it."""
    return (checksums >> _STATE_SHIFT).astype(np.int64)


def replace_states(checksums: Checksums, states: Ints) -> Checksums:
    """Return `checksums` with other `states`. They stay valid, because the CRC-32 does not cover the state."""
    return states.astype("<u8") << _STATE_SHIFT | checksums.astype("<u4")


def verify_checksums(tasks: Ints, rows: Mapping[str, Floats], checksums: Checksums, coverages: list[Bools]) -> Ints:
    """Return the verified state of each of the `tasks`, and set to NaN all in `rows` that `checksums` do not cover.

    A task with a wrong checksum is UNFINISHED. A partial task's checksum skips the cells outside its entry in
    `coverages`, so a run that is killed while it fills those cells loses nothing.
    """
    states = get_states(checksums)
    states[states >= PARTIAL + len(coverages)] = UNFINISHED
    for state in np.unique(states[states >= PARTIAL]):
        for name, column_mask in expand_coverage(rows, coverages[state - PARTIAL]).items():
            rows[name][np.ix_(states == state, ~column_mask)] = np.nan
    # A slice avoids a copy of the rows.
    written = slice(None) if states.all() else states != UNFINISHED
    written_rows = {name: values[written] for name, values in rows.items()}
    is_valid = checksums[written] == compute_checksums(tasks[written], written_rows, states[written])
    states[written] = np.where(is_valid, states[written], UNFINISHED)
    for values in rows.values():
        values[states == UNFINISHED] = np.nan
    return states
