"""The results of a task that is computed in parts: sums over ranges of replicates, which add up in any order."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axes import PAIR_OUTCOMES
from gms_hpc.errors import GmsError
from gms_hpc.numerics.compensated_sums import add_sums

# Another processor can change a model's last bits.
_MODEL_TOLERANCE = 1e-5


class Segment(NamedTuple):
    """Some `replicates` of one matrix, with the (cell, metric) that are not to be computed for them."""

    matrix_index: int
    replicates: range
    known_mask: Bools


class RangeSums(NamedTuple):
    """The results of some `replicates` of one matrix of a `task`."""

    task: int
    matrix_index: int
    replicates: range
    # The (cell, metric) that it has. A cell's outcomes go with its first metric.
    entry_mask: Bools
    # Compensated sums (cell, metric or outcome, field), which are zero outside `entry_mask`.
    sums: Floats
    # The matrix's entry of `infeasible`, then its `statistics`, and then its `histogram`.
    model_row: Floats

    def restrict(self, entry_mask: Bools) -> RangeSums:
        """Return a copy that has only those of its entries that are in `entry_mask`."""
        entry_mask = entry_mask & self.entry_mask
        column_mask = np.hstack([entry_mask, entry_mask[:, :1].repeat(len(PAIR_OUTCOMES), axis=1)])
        return self._replace(entry_mask=entry_mask, sums=np.where(column_mask[:, :, None], self.sums, 0.0))


class TaskSums:
    """The `RangeSums` so far of a task that has `matrix_count` matrices of `replicate_count` replicates.

    `stored_mask` marks the (cell, metric) that the task's row in the result file has already.
    """

    def __init__(self, matrix_count: int, replicate_count: int, stored_mask: Bools) -> None:
        self.stored_mask = stored_mask
        # No two of a matrix's ranges have the same entry for the same replicate.
        self.ranges_by_matrix: dict[int, list[RangeSums]] = defaultdict(list)
        self._replicate_count = replicate_count
        # It is 0 in a study without samples, where a range's only result is its `model_row`.
        self._needed_entry_count = stored_mask.size - int(np.count_nonzero(stored_mask))
        self._done_weight = 0
        self._total_weight = matrix_count * replicate_count * max(self._needed_entry_count, 1)

    @property
    def is_complete(self) -> bool:
        return self._done_weight == self._total_weight

    @property
    def done_fraction(self) -> float:
        return self._done_weight / self._total_weight

    def list_ranges(self) -> list[RangeSums]:
        return list(itertools.chain(*self.ranges_by_matrix.values()))

    def add(self, new: RangeSums) -> None:
        """Include the entries of `new` that are not known yet for any of its replicates."""
        ranges = self.ranges_by_matrix[new.matrix_index]
        if ranges:
            _check_same_model(ranges[0], new)
        overlapping = [other for other in ranges if _ranges_overlap(other.replicates, new.replicates)]
        known_mask = self._join_masks(overlapping)
        if (known_mask & new.entry_mask).any():
            new = new.restrict(~known_mask)
        entry_count = int(np.count_nonzero(new.entry_mask)) if self._needed_entry_count else int(not overlapping)
        if not entry_count:
            return
        self._done_weight += len(new.replicates) * entry_count
        # Joining neighbors keeps the list as short as the number of gaps.
        while (index := _find_joinable(ranges, new)) is not None:
            new = _join_ranges(ranges.pop(index), new)
        ranges.append(new)

    def list_missing(self, samples: range) -> list[Segment]:
        """Return the work that is left among `samples`, which number the replicates of one matrix after another."""
        segments = []
        first_matrix_index = samples.start // self._replicate_count
        last_matrix_index = samples[-1] // self._replicate_count
        for matrix_index in range(first_matrix_index, last_matrix_index + 1):
            offset = matrix_index * self._replicate_count
            replicates = range(max(samples.start - offset, 0), min(samples.stop - offset, self._replicate_count))
            ranges = self.ranges_by_matrix.get(matrix_index, [])
            for part in _split_at_bounds(replicates, ranges):
                covering = [other for other in ranges if part.start in other.replicates]
                known_mask = self._join_masks(covering)
                if not (covering and known_mask.all()):
                    segments.append(Segment(matrix_index, part, known_mask))
        return segments

    def _join_masks(self, ranges: list[RangeSums]) -> Bools:
        """Return the mask of the entries that are stored, or in any of `ranges`."""
        mask = self.stored_mask
        for other in ranges:
            mask = mask | other.entry_mask
        return mask


def count_samples(ranges: Iterable[RangeSums]) -> float:
    """Return how many samples `ranges` have. One that has only some of its entries counts in part."""
    return sum(len(part.replicates) * (part.entry_mask.mean() if part.entry_mask.size else 1) for part in ranges)


def _ranges_overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def _split_at_bounds(replicates: range, ranges: list[RangeSums]) -> list[range]:
    """Split `replicates` wherever one of `ranges` starts or stops."""
    bounds = {bound for other in ranges for bound in (other.replicates.start, other.replicates.stop)}
    inner_bounds = sorted(bound for bound in bounds if replicates.start < bound < replicates.stop)
    all_bounds = [replicates.start, *inner_bounds, replicates.stop]
    return [range(start, stop) for start, stop in itertools.pairwise(all_bounds)]


def _find_joinable(ranges: list[RangeSums], new: RangeSums) -> int | None:
    """Return the index of a range with the replicates of `new`, or with its entries and adjacent replicates."""
    for index, other in enumerate(ranges):
        is_adjacent = other.replicates.stop == new.replicates.start or new.replicates.stop == other.replicates.start
        if other.replicates == new.replicates or (is_adjacent and np.array_equal(other.entry_mask, new.entry_mask)):
            return index
    return None


def _join_ranges(first: RangeSums, second: RangeSums) -> RangeSums:
    start = min(first.replicates.start, second.replicates.start)
    stop = max(first.replicates.stop, second.replicates.stop)
    return first._replace(
        replicates=range(start, stop),
        entry_mask=first.entry_mask | second.entry_mask,
        sums=add_sums(first.sums, second.sums),
    )


def _check_same_model(first: RangeSums, second: RangeSums) -> None:
    """Raise an error unless two ranges of one matrix agree on its feasibility, density and mean edge strength."""
    if not np.allclose(first.model_row[:3], second.model_row[:3], rtol=_MODEL_TOLERANCE, equal_nan=True):
        raise GmsError(
            "a model differed when it was drawn again from the same seed, so its samples cannot be combined. "
            "A graph or generator of your own must draw only from its argument 'rng'."
        )
