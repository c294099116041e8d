"""Detection of accidental duplicate rows, as in a file that was appended to itself."""

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.selection.samples import Samples

# Duplicates count as accidental only if independent columns would produce less than this fraction of them.
_MAX_CHANCE_FRACTION = 0.05
_MAX_BLOCK_VALUE_COUNT = 1_000_000


def find_duplicate_rows(samples: Samples) -> Bools:
    """Return a mask (replicate, row) of the rows of `samples` that repeat an earlier row by accident.

    No row is marked in a sample whose columns have so few values that chance explains its duplicates.
    """
    duplicate_mask = np.zeros((samples.replicate_count, samples.sample_size), bool)
    if samples.is_untied:
        return duplicate_mask
    blocks = np.array_split(samples.rows, 1 + samples.rows.size // _MAX_BLOCK_VALUE_COUNT, axis=2)
    row_hashes = np.hstack([_hash_values(block).sum(axis=1) for block in blocks])
    has_duplicates = (np.diff(np.sort(row_hashes)) == 0).any(axis=1)
    for replicate in np.flatnonzero(has_duplicates):
        duplicate_mask[replicate] = _find_accidental_duplicates(_hash_values(samples.rows[[replicate]])[0])
    return duplicate_mask


def _hash_values(rows: Floats) -> NDArray[np.uint64]:
    """Hash each value of `rows` together with its variable's index, by SplitMix64. A row's hash is their sum."""
    bits = np.where(np.isnan(rows), np.inf, rows + 0.0).view(np.uint64)  # One bit pattern for NaN, and one for ±0.
    bits += np.arange(rows.shape[1], dtype=np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _find_accidental_duplicates(value_hashes: NDArray[np.uint64]) -> Bools:
    """Return the mask of `find_duplicate_rows` for one sample, from its `value_hashes`, (variable, row)."""
    row_count = value_hashes.shape[1]
    row_hashes = value_hashes.sum(axis=0)
    _, first_indices, multiplicities = np.unique(row_hashes, return_index=True, return_counts=True)
    duplicate_mask = np.zeros(row_count, bool)

    # If ordinal columns agree by chance, rows that differ in only one column outnumber the repeated rows.
    leave_one_out_hashes = row_hashes[first_indices] - value_hashes[:, first_indices]
    near_duplicate_count = np.count_nonzero(np.diff(np.sort(leave_one_out_hashes)) == 0)
    if near_duplicate_count >= np.count_nonzero(multiplicities > 1):
        return duplicate_mask

    value_counts = [np.unique(column, return_counts=True)[1] for column in value_hashes]
    match_probabilities = [np.sum((counts / row_count) ** 2) for counts in value_counts]
    expected_duplicate_count = row_count * row_count / 2 * np.prod(match_probabilities)
    if expected_duplicate_count < _MAX_CHANCE_FRACTION * (row_count - len(first_indices)):
        duplicate_mask[:] = True
        duplicate_mask[first_indices] = False
    return duplicate_mask
