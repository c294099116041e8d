"""Loading a kernel from Numba's cache with few calls to the file system, which thousands of ranks may share.

Numba's own loader writes a probe file for each kernel, and imports a hundred modules that only its compiler needs.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any


def load_cached_kernel(function: Callable[..., Any], signature: str) -> Any | None:
    """Return the dispatcher of `function` for `signature` if a cache directory has it, or else None. Write nothing."""
    import numba
    from numba.core.runtime import rtsys

    # This uses Numba's internals. If they change, or the entry is damaged, the caller's public route still works.
    with contextlib.suppress(Exception), numba.core.compiler_lock.global_compiler_lock:
        dispatcher: Any = numba.njit(function)
        rtsys.initialize(dispatcher.targetctx)
        for cache_class in _build_cache_classes():
            if compile_result := cache_class(function)._load_overload(signature, dispatcher.targetctx):
                dispatcher.add_overload(compile_result)
                dispatcher.disable_compile()
                return dispatcher
    return None


@functools.cache
def _build_cache_classes() -> list[type]:
    """Return a cache class for each directory that Numba may write to, in its order. None tests its directory."""
    from numba.core import caching, config

    locator_classes: list[type] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    if getattr(config, "CACHE_DIR", ""):
        locator_classes.insert(0, caching.UserProvidedCacheLocator)
    cache_classes = []
    for base_class in locator_classes:
        locator_class = type("Locator", (base_class,), {"ensure_cache_path": lambda _: None})
        implementation = type(
            "Implementation", (caching.CompileResultCacheImpl,), {"_locator_classes": [locator_class]}
        )
        cache_classes.append(type("Cache", (caching.FunctionCache,), {"_impl_class": implementation}))
    return cache_classes
