"""Dividing a selection of tasks into hyperslabs, the rectangular blocks that HDF5 reads and writes in one call."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from gms_hpc.core.arrays import Ints

# One slice for each task axis.
type Hyperslab = tuple[slice, ...]

# The most ranks that read or write all of a file together. More would only add load on the file system.
MAX_GROUP_COUNT = 256


def get_hyperslab_shape(hyperslab: Hyperslab) -> tuple[int, ...]:
    """Return the length of `hyperslab` along each axis."""
    return tuple(axis_slice.stop - axis_slice.start for axis_slice in hyperslab)


def split_into_hyperslabs(axis_ranges: Sequence[Sequence[range]], max_task_count: int) -> Iterator[Hyperslab]:
    """Yield hyperslabs that cover each combination of `axis_ranges` once, which lists the ranges of each axis.

    A hyperslab has at most `max_task_count` tasks, or one if that is 0. The last axes are split last, because they
    are contiguous in the file.
    """
    for ranges in itertools.product(*axis_ranges):
        capacity = max_task_count
        slices_by_axis: list[list[slice]] = []
        for axis_range in reversed(ranges):
            step = max(min(capacity, len(axis_range)), 1)
            slices = [slice(start, min(start + step, axis_range.stop)) for start in axis_range[::step]]
            slices_by_axis.insert(0, slices)
            capacity //= len(axis_range)
        yield from itertools.product(*slices_by_axis)


def group_hyperslabs(hyperslabs: Sequence[Hyperslab], max_group_count: int) -> list[Sequence[Hyperslab]]:
    """Split `hyperslabs`, in their order, into at most `max_group_count` groups of nearly equal length."""
    group_count = min(len(hyperslabs), max_group_count)
    bounds = [index * len(hyperslabs) // group_count for index in range(group_count + 1)]
    return [hyperslabs[start:stop] for start, stop in itertools.pairwise(bounds)]


def find_contiguous_ranges(indices: Sequence[int] | Ints) -> list[range]:
    """Return the fewest ranges, in increasing order, that hold exactly `indices`."""
    sorted_indices = np.unique(indices)
    groups = np.split(sorted_indices, np.flatnonzero(np.diff(sorted_indices) > 1) + 1)
    return [range(group[0], group[-1] + 1) for group in groups if len(group)]
