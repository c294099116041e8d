"""The binary format of the values that are exchanged with R. `server.R` implements the other side.

Each value starts with its type tag, its number of dimensions and its shape, as int32. No value is sent as code.
"""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import IO, Any

import numpy as np


class TypeTag(IntEnum):
    """The R type of a value. `type_tags` in `server.R` has the same order."""

    NULL = 0
    LOGICAL = 1
    DOUBLE = 2
    CHARACTER = 3
    LIST = 4
    INTEGER = 5


def encode_value(value: Any) -> bytes:
    """Serialize `value`. A list of numbers, Booleans or strings becomes an R vector, and a mapping a named list."""
    if value is None:
        return _encode_header(TypeTag.NULL, ())
    if isinstance(value, Mapping):
        return _encode_list(list(value.values()), names=list(value) or None)
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) for item in items):
        strings = [item.encode().replace(b"\0", b"") for item in items]
        lengths = np.array(list(map(len, strings)), np.int32)
        return _encode_header(TypeTag.CHARACTER, (len(strings),)) + lengths.tobytes() + b"".join(strings)
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return _encode_list(value, names=None)
    array = np.atleast_1d(value)
    tag = TypeTag.LOGICAL if array.dtype == bool else TypeTag.DOUBLE
    return _encode_header(tag, array.shape) + array.astype(float).tobytes("F")


def _encode_list(items: list[Any], names: list[str] | None) -> bytes:
    return _encode_header(TypeTag.LIST, (len(items),)) + encode_value(names) + b"".join(map(encode_value, items))


def _encode_header(tag: TypeTag, shape: tuple[int, ...]) -> bytes:
    return np.array([tag, len(shape), *shape], np.int32).tobytes()


def decode_value(stream: IO[bytes]) -> Any:
    """Read one value from `stream`. A character vector becomes a list, and NA NaN. Raise EOFError if R has exited."""
    tag, dimension_count = _read_array(stream, 2, np.int32).tolist()
    shape = _read_array(stream, dimension_count, np.int32).tolist()
    if tag == TypeTag.NULL:
        return None
    if tag == TypeTag.CHARACTER:
        lengths = _read_array(stream, shape[0], np.int32)
        return [_read_array(stream, length, np.uint8).tobytes().decode(errors="replace") for length in lengths]
    if tag == TypeTag.LIST:
        names = decode_value(stream)
        items = [decode_value(stream) for _ in range(shape[0])]
        return items if names is None else dict(zip(names, items, strict=True))
    array = _read_array(stream, math.prod(shape), np.float64).reshape(shape, order="F")
    if tag == TypeTag.DOUBLE or np.isnan(array).any():
        return array
    return array.astype(bool if tag == TypeTag.LOGICAL else int)


def _read_array(stream: IO[bytes], item_count: int, dtype: type) -> np.ndarray:
    byte_count = item_count * np.dtype(dtype).itemsize
    data = stream.read(byte_count)
    if len(data) < byte_count:
        raise EOFError
    return np.frombuffer(data, dtype)
