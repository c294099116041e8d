"""Limiting BLAS and OpenMP to one thread, because each rank has one core."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any


def limit_threads() -> AbstractContextManager[object]:
    """Return a context in which every loaded BLAS and OpenMP library uses one thread."""
    return _find_thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _find_thread_pools(_module_count: int) -> Any:
    """The search takes milliseconds, so it is repeated only after an import, which may have loaded a library."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
