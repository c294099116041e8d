"""Sharing the work on a file among the ranks. Every rank imports this module, so it must not import h5py."""

import pickle
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from platform import node
from typing import Any

from gms_hpc.core.task_context import check_cancelled
from gms_hpc.errors import GmsError

# A little more than the longest that NFS caches a directory by default.
OPEN_TIMEOUT_SECONDS = 70.0
_OPEN_RETRY_SECONDS = 0.2


class LazilyUnpickled[Result]:
    """Wraps a `function` for `Executor.map_range`. A rank unpickles it, and imports its modules, only to call it."""

    def __init__(self, function: Callable[[range], Result]) -> None:
        self._function = function

    def __call__(self, items: range) -> Result:
        return self._function(items)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_call_pickled_function, pickle.dumps(self._function))


def _call_pickled_function(pickled_function: bytes, items: range) -> Any:
    return pickle.loads(pickled_function)(items)


def iterate_open_attempts(path: Path) -> Iterator[None]:
    """Yield once for each attempt to open `path`. Raise `GmsError` unless the caller leaves the loop in time.

    An NFS client caches that a name led to no file, or to the file that rank 0 has since replaced.
    """
    deadline = time.monotonic() + OPEN_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        yield
        try:
            next(path.parent.iterdir(), None)  # Listing the directory refreshes the client's cache.
        except OSError:
            break
        check_cancelled()
        time.sleep(_OPEN_RETRY_SECONDS)
    raise GmsError(
        f"cannot open {path} on {node()}: it is not the file that rank 0 created, so the ranks may not share a file "
        "system."
    )
