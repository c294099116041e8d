"""The checkpoint at the end of a result file."""

import contextlib
import itertools
import os

import numpy as np
import pytest

from gms_hpc.storage.checkpoint import get_hdf5_size, read_checkpoint, write_checkpoint
from gms_hpc.storage.range_sums import RangeSums

CONTENTS = b"HDF5 data" * 111


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "r.h5"
    path.write_bytes(CONTENTS)
    return path


def build_ranges(task_count):
    return [
        RangeSums(task, 0, range(5, 9), np.ones((2, 3), bool), np.full((2, 7, 3), task + 0.5), np.arange(4.0))
        for task in range(task_count)
    ]


def test_a_checkpoint_is_replaced_in_bounded_space_and_removed_without_a_trace(path):
    sizes = []
    for task_count in (3, 9, 1, 9, 9, 4) * 5:
        write_checkpoint(path, build_ranges(task_count))
        np.testing.assert_equal(read_checkpoint(path), build_ranges(task_count))
        assert get_hdf5_size(path) == len(CONTENTS)
        sizes.append(path.stat().st_size)
    assert sizes[-1] == sizes[11]
    write_checkpoint(path, [])
    assert path.read_bytes() == CONTENTS


@pytest.mark.parametrize(("old_counts", "new_count"), [((), 3), ((3,), 9), ((9,), 3), ((9, 9), 3), ((3, 3), 9)])
def test_a_kill_at_any_write_leaves_the_old_or_the_new_checkpoint(path, monkeypatch, old_counts, new_count):
    for task_count in old_counts:
        write_checkpoint(path, build_ranges(task_count))
    old_bytes, old_count, pwrite = path.read_bytes(), len(read_checkpoint(path)), os.pwrite
    counts = []

    def write_until_killed(descriptor, data, offset):
        if next(countdown):
            return pwrite(descriptor, data, offset)
        pwrite(descriptor, data[: len(data) // 128 * 64], offset)  # Half of a payload, and none of a trailer.
        raise KeyboardInterrupt

    for kill_index in range(4):
        path.write_bytes(old_bytes)
        countdown = itertools.count(kill_index, -1)
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(os, "pwrite", write_until_killed)
            write_checkpoint(path, build_ranges(new_count))
        assert get_hdf5_size(path) == len(CONTENTS)
        assert path.read_bytes().startswith(CONTENTS)
        counts.append(len(read_checkpoint(path)))
    assert counts == [old_count] * 3 + [new_count]


def test_a_damaged_checkpoint_is_ignored(path):
    write_checkpoint(path, build_ranges(3))
    data = bytearray(path.read_bytes())
    data[len(CONTENTS) + 700] ^= 1
    path.write_bytes(data)
    assert read_checkpoint(path) == []
