"""A file in memory, in which HDF5 lays out a result file. HDF5 does not recover well from a write that fails."""

import io
import os
from collections.abc import Buffer
from typing import BinaryIO


class SparseBuffer(io.RawIOBase):
    """A binary file that stores only what is written to it. All other bytes read as 0."""

    def __init__(self) -> None:
        # The offset and data of each write, in their order.
        self._extents: list[tuple[int, bytes]] = []
        self._position = 0
        self._size = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        return self._size

    def write(self, buffer: Buffer) -> int:
        data = bytes(buffer)
        self._extents.append((self._position, data))
        self._position += len(data)
        self._size = max(self._size, self._position)
        return len(data)

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer).cast("B")
        view[:] = bytes(len(view))
        for offset, data in self._extents:
            start = max(offset, self._position)
            stop = min(offset + len(data), self._position + len(view))
            if start < stop:
                view[start - self._position : stop - self._position] = data[start - offset : stop - offset]
        self._position += len(view)
        return len(view)

    def copy_to(self, file: BinaryIO) -> None:
        """Repeat each write in `file`, and give it this buffer's size. Its other bytes are unchanged."""
        for offset, data in self._extents:
            file.seek(offset)
            file.write(data)
        file.truncate(self._size)
