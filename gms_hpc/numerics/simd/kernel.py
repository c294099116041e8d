"""The decorator for kernels that use vector `operations`, and their aligned workspaces."""

import importlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.jit import CompilerExtension, kernel
from gms_hpc.numerics.simd.operations import VECTOR_BYTES

# Only compiling needs `lowering`, which imports most of Numba.
_VECTOR_EXTENSION = CompilerExtension(
    cache_key=str(VECTOR_BYTES),
    source_paths=[Path(__file__).with_name(name) for name in ("operations.py", "lowering.py")],
    register=partial(importlib.import_module, "gms_hpc.numerics.simd.lowering"),
)
vector_kernel = partial(kernel, extension=_VECTOR_EXTENSION)


def allocate_aligned(length: int, dtype: Any) -> NDArray[Any]:
    """Return `length` zeros that start at a multiple of the vector width. A load across two cache lines is slower."""
    buffer = np.zeros(length + VECTOR_BYTES, dtype)
    start = -np.int64(buffer.ctypes.data) % VECTOR_BYTES // buffer.itemsize
    return buffer[start : start + length]


def copy_aligned(values: NDArray[Any]) -> NDArray[Any]:
    """Return a C-contiguous copy of `values` that is aligned as by `allocate_aligned`."""
    aligned = allocate_aligned(values.size, values.dtype).reshape(values.shape)
    aligned[...] = values
    return aligned


def count_vectors(length: int, lane_count: int) -> int:
    """Return the number of vectors of `lane_count` lanes that hold `length` elements."""
    return (length + lane_count - 1) // lane_count
