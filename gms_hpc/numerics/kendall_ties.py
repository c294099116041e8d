"""Kendall's score S, concordant minus discordant pairs of observations, for any sample size and any ties."""

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Floats, Ints, count_pairs
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.bits import popcount

type Indices = NDArray[np.uint32]

# Up to this many cells per observation, a contingency table is cheaper than counting inversions.
_MAX_CELLS_PER_OBSERVATION = 4


def compute_concordance_with_ties(data: Floats) -> tuple[Floats, Floats]:
    """Return Kendall's S (replicate, pair) of `data` (replicate, variable, observation). A tied pair counts 0.

    Also return the tie corrections (3, replicate, variable): the sums of t(t−1)/2, t(t−1)(t−2) and t(t−1)(2t+5) over
    each column's groups of t equal values.
    """
    data = np.ascontiguousarray(data)
    replicate_count, variable_count, _ = data.shape
    scores = np.empty((replicate_count, count_pairs(variable_count)))
    tie_sums = np.zeros((3, replicate_count, variable_count))
    _score_pairs(data, np.argsort(data), scores, tie_sums)
    return scores, tie_sums


def _encode_ties(column: Floats, order: Ints, codes: Indices, group_starts: Indices, tie_sums: Floats) -> int:
    """Return the number of distinct values in `column`, which `order` sorts.

    Fill `codes` with the dense ranks and `group_starts` with each value's first index in `order`, and add the three
    tie corrections to `tie_sums`.
    """
    group_count = 0
    start = 0
    for end in range(1, len(order) + 1):
        codes[order[end - 1]] = group_count
        if end == len(order) or column[order[end]] != column[order[start]]:
            t = float(end - start)
            group_starts[group_count] = start
            group_count += 1
            start = end
            if t > 1:
                tie_sums[0] += t * (t - 1) / 2
                tie_sums[1] += t * (t - 1) * (t - 2)
                tie_sums[2] += t * (t - 1) * (2 * t + 5)
    return group_count


def _score_contingency_table(
    row_codes: Indices, column_codes: Indices, row_count: int, column_count: int, buffer: Indices
) -> int:
    """Return Kendall's S of two variables' dense ranks from their contingency table, which is built in `buffer`."""
    table = buffer[: row_count * column_count]
    column_sums_above = np.zeros(column_count, np.int64)
    table[:] = 0
    for t in range(len(row_codes)):
        table[row_codes[t] * np.uint64(column_count) + column_codes[t]] += 1
    score = 0
    total = 0
    for start in range(0, len(table), column_count):
        row = table[start:]
        above_left = 0
        total_above = total
        for column in range(column_count):
            # A cell is concordant with the cells above and to its left, and discordant with those above and right.
            score += row[column] * (2 * above_left + column_sums_above[column] - total_above)
            above_left += column_sums_above[column]
            column_sums_above[column] += row[column]
            total += row[column]
    return score


def _break_ties(
    second_order: Ints, first_codes: Indices, second_codes: Indices, next_indices: Indices, ranks: Indices
) -> int:
    """Fill `ranks` with the second variable's ranks in the first one's order, so that no tie is an inversion.

    This follows Knight (1966, JASA 61, 436). `second_order` sorts the second variable. `next_indices` (2, group) holds
    the group starts of both variables, and is overwritten. Return the number of pairs that are tied in both.
    """
    for t in second_order.view(np.uint64):
        ranks[next_indices[0, first_codes[t]]] = second_codes[t]
        next_indices[0, first_codes[t]] += 1
    joint_tie_count = 0
    start = 0
    for end in next_indices[0]:
        equal_predecessors = 0
        previous_code = -1
        for k in range(np.uint64(start), np.uint64(end)):
            code = ranks[k]
            equal_predecessors = (equal_predecessors + 1) * (code == previous_code)
            previous_code = code
            joint_tie_count += equal_predecessors
            ranks[k] = next_indices[1, code]
            next_indices[1, code] += 1
        start = end
        if end == len(ranks):
            break
    return joint_tie_count


def _count_inversions(ranks: Indices) -> int:
    """Count the inversions of the permutation `ranks` with a 64-ary tree, one pass per level.

    The leaves are a bit set of the ranks seen so far. A node counts, for each branch, the ranks seen in later branches.
    """
    seen_bits = np.zeros(len(ranks) // 64 + 1, np.uint64)
    inversion_count = np.uint64(0)
    for rank in ranks:
        word = np.uint32(rank >> 6)
        bit = np.uint64(rank & 63)
        inversion_count += popcount(seen_bits[word] >> bit)
        seen_bits[word] |= np.uint64(1) << bit
    shift = 6
    while len(ranks) > (1 << shift):
        node_count = (len(ranks) >> (shift + 6)) + 1
        greater_counts = np.zeros((node_count, 64), np.uint32)
        for rank in ranks:
            node = np.uint32(rank >> (shift + 6))
            branch = np.uint32((rank >> shift) & 63)
            inversion_count += greater_counts[node, branch]
            for other_branch in range(np.uint32(64)):
                greater_counts[node, other_branch] += np.uint32(other_branch < branch)
        shift += 6
    return int(inversion_count)


@kernel(
    "void(f8[:, :, ::1], i8[:, :, ::1], f8[:, ::1], f8[:, :, ::1])",
    calls=[popcount, _encode_ties, _score_contingency_table, _break_ties, _count_inversions],
    interruptible_size=200_000,
)
def _score_pairs(data: Floats, orders: Ints, scores: Floats, tie_sums: Floats) -> None:
    """Fill `scores` and add to `tie_sums` (see `compute_concordance_with_ties`). `orders` is `np.argsort(data)`."""
    replicate_count, variable_count, n = data.shape
    codes = np.empty((variable_count, n), np.uint32)
    group_starts = np.empty((variable_count, n), np.uint32)
    group_counts = np.empty(variable_count, np.int64)
    table = np.empty(_MAX_CELLS_PER_OBSERVATION * n, np.uint32)
    next_indices = np.empty((2, n), np.uint32)
    ranks = np.empty(n, np.uint32)
    for replicate in range(replicate_count):
        order = orders[replicate]
        ties = tie_sums[:, replicate]
        for i in range(variable_count):
            group_counts[i] = _encode_ties(data[replicate, i], order[i], codes[i], group_starts[i], ties[:, i])
        pair = 0
        for i in range(variable_count):
            for j in range(i + 1, variable_count):
                if group_counts[i] * group_counts[j] <= len(table):
                    scores[replicate, pair] = _score_contingency_table(
                        codes[i], codes[j], group_counts[i], group_counts[j], table
                    )
                else:
                    joint_tie_count = 0
                    if group_counts[i] == group_counts[j] == n:
                        for k in range(n):
                            ranks[k] = codes[j, np.uint64(order[i, k])]
                    else:
                        for k in range(n):
                            next_indices[0, k], next_indices[1, k] = group_starts[i, k], group_starts[j, k]
                        joint_tie_count = _break_ties(order[j], codes[i], codes[j], next_indices, ranks)
                    untied_count = n * (n - 1) // 2 - ties[0, i] - ties[0, j] + joint_tie_count
                    scores[replicate, pair] = untied_count - 2 * _count_inversions(ranks)
                pair += 1
