"""The checkpoint: the `RangeSums` of unfinished tasks, in bytes that follow the HDF5 data in the result file.

HDF5 ignores them, so readers see only whole tasks. The last bytes are a trailer that locates the current payload.
A new payload never overlaps that one, and replacing the trailer is one small write, so a kill leaves one of the two.
"""

import io
import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from gms_hpc.storage.range_sums import RangeSums

_MAGIC = b"gms-hpc checkpoint".ljust(24)
# The magic string, the fields of `_Trailer`, and their CRC-32.
_TRAILER_FORMAT = struct.Struct("<24s5Q")


class _Trailer(NamedTuple):
    hdf5_size: int
    payload_offset: int
    payload_size: int
    payload_crc: int

    def encode(self) -> bytes:
        return _TRAILER_FORMAT.pack(_MAGIC, *self, zlib.crc32(struct.pack("<4Q", *self)))


def get_hdf5_size(path: Path) -> int:
    """Return the size of the file `path` without any checkpoint."""
    with path.open("rb") as file:
        return _read_trailer(file).hdf5_size


def read_checkpoint(path: Path) -> list[RangeSums]:
    """Return the ranges in the checkpoint of the file `path`. There are none if it is absent or damaged."""
    with path.open("rb") as file:
        trailer = _read_trailer(file)
        payload = os.pread(file.fileno(), trailer.payload_size, trailer.payload_offset)
    if not payload or zlib.crc32(payload) != trailer.payload_crc:
        return []
    with np.load(io.BytesIO(payload)) as arrays:
        columns = arrays["indices"].tolist(), arrays["entry_masks"], arrays["sums"], arrays["model_rows"]
    return [
        RangeSums(task, matrix_index, range(start, stop), entry_mask, sums, model_row)
        for (task, matrix_index, start, stop), entry_mask, sums, model_row in zip(*columns, strict=True)
    ]


def write_checkpoint(path: Path, ranges: Sequence[RangeSums]) -> None:
    """Replace the checkpoint of the file `path` with `ranges`, or remove it if there are none."""
    with path.open("r+b", buffering=0) as file:
        old = _read_trailer(file)
        file_size = os.fstat(file.fileno()).st_size
        if not ranges:
            if file_size > old.hdf5_size:
                os.fsync(file.fileno())  # The rows that replace the old ranges must not be lost with them.
                file.truncate(old.hdf5_size)
            return
        payload = _encode_ranges(ranges)
        fits_before_old = old.hdf5_size + len(payload) <= old.payload_offset
        offset = old.hdf5_size if fits_before_old else old.payload_offset + old.payload_size
        # Aligned, a trailer cannot span two pages, between which a kill could interrupt its write.
        payload_end = offset + len(payload)
        padding = -payload_end % _TRAILER_FORMAT.size
        trailer_offset = max(payload_end + padding, file_size - _TRAILER_FORMAT.size)
        _write_durably(file, old.encode(), trailer_offset)
        _write_durably(file, payload, offset)
        new = _Trailer(old.hdf5_size, offset, len(payload), zlib.crc32(payload))
        _write_durably(file, new.encode(), trailer_offset)


def _read_trailer(file: BinaryIO) -> _Trailer:
    """Return the trailer of `file`, or that of an empty checkpoint if it has no valid one."""
    file_size = os.fstat(file.fileno()).st_size
    data = os.pread(file.fileno(), _TRAILER_FORMAT.size, max(file_size - _TRAILER_FORMAT.size, 0))
    _magic, *fields, _crc = _TRAILER_FORMAT.unpack(data.ljust(_TRAILER_FORMAT.size))
    trailer = _Trailer(*fields)
    return trailer if trailer.encode() == data else _Trailer(file_size, file_size, 0, 0)


def _encode_ranges(ranges: Sequence[RangeSums]) -> bytes:
    buffer = io.BytesIO()
    np.savez(
        buffer,
        indices=[(part.task, part.matrix_index, part.replicates.start, part.replicates.stop) for part in ranges],
        entry_masks=[part.entry_mask for part in ranges],
        sums=[part.sums for part in ranges],
        model_rows=[part.model_row for part in ranges],
    )
    return buffer.getvalue()


def _write_durably(file: BinaryIO, data: bytes, offset: int) -> None:
    """Write all of `data` at `offset`, and wait until it is on the disk."""
    remaining = memoryview(data)
    while remaining:
        written_count = os.pwrite(file.fileno(), remaining, offset)
        remaining = remaining[written_count:]
        offset += written_count
    os.fsync(file.fileno())
