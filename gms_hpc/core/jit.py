"""Numba kernels, compiled on first use and cached safely on a shared file system."""

import functools
import inspect
import math
import pickle
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from gms_hpc.core.interruptible import call_interruptibly
from gms_hpc.core.kernel_cache import load_cached_kernel

_compilation_seconds = 0.0


class CompilerExtension(NamedTuple):
    """Types and operations that a kernel needs beyond Numba's own."""

    # Whatever changes the compiled code, apart from the text of `source_paths`.
    cache_key: str
    source_paths: Sequence[Path]
    # Called before each compilation.
    register: Callable[[], object]


# The undecorated functions that a kernel calls.
type Callees = Sequence[Callable[..., Any]]

_NO_EXTENSION = CompilerExtension("", (), lambda: None)


def get_time_excluding_compilation() -> float:
    """Return a wall clock in seconds that pauses during compilation, which any sample may be the first to need."""
    return time.perf_counter() - _compilation_seconds


def kernel[Function: Callable[..., Any]](
    signature: str,
    *,
    reorder_sums: bool = False,
    calls: Callees = (),
    interruptible_size: float = math.inf,
    extension: CompilerExtension = _NO_EXTENSION,
) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function with Numba when it is first called.

    In a kernel, take an array's rows by index: Numba does not infer that a row from `for row in array` is
    contiguous, and then vectorizes nothing.

    Parameters
    ----------
    signature
        The function's only Numba signature, such as "void(f8[:, ::1])".
    reorder_sums
        Let the compiler reassociate and vectorize sums. NaN and infinity keep their meaning.
    calls
        The undecorated functions that the kernel calls. They are inlined.
    interruptible_size
        The element count of the first argument from which a call can take seconds. Such a call goes through
        `call_interruptibly`, so that a signal can cancel it.
    extension
        What the kernel adds to Numba. `numerics.simd.kernel.vector_kernel` sets it.
    """

    def decorate(function: Function) -> Function:
        @functools.cache
        def get_compiled() -> Any:
            global _compilation_seconds
            start_time = time.perf_counter()
            compiled = _compile_kernel(function, signature, reorder_sums, calls, extension)
            _compilation_seconds += time.perf_counter() - start_time
            return compiled

        @functools.wraps(function)
        def call_kernel(*arguments: Any) -> Any:
            return get_compiled()(*arguments)

        @functools.wraps(function)
        def call_interruptible_kernel(*arguments: Any) -> Any:
            if arguments[0].size >= interruptible_size:
                return call_interruptibly(get_compiled(), arguments)
            return get_compiled()(*arguments)

        return cast(Function, call_kernel if interruptible_size == math.inf else call_interruptible_kernel)

    return decorate


def _compile_kernel(
    function: Callable[..., Any],
    signature: str,
    reorder_sums: bool,
    calls: Callees,
    extension: CompilerExtension,
) -> Any:
    """Compile `function`, or load it from Numba's cache. The other parameters are those of `kernel`."""
    import numba
    from llvmlite import binding

    # Numba numbers the entries of a cache index without a lock, and names the index after `__qualname__`. With one
    # index for each source text and processor there is only one entry, so racing ranks all write the same bytes.
    platform = f"{numba.__version__} {binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"
    settings = f"{platform} {numba.config.BOUNDSCHECK} {extension.cache_key}"  # type: ignore[attr-defined]
    paths = {Path(inspect.getfile(dependency)) for dependency in (kernel, function, *calls)}
    source = b"".join(path.read_bytes() for path in sorted(paths.union(extension.source_paths)))
    function.__qualname__ += f"_{zlib.crc32(source + settings.encode()):08x}"
    if cached_kernel := load_cached_kernel(function, signature):
        return cached_kernel

    extension.register()
    # Numba compiles helpers such as `**` once, with the flags of the first kernel that needs them. The last bits of
    # a kernel's results would then depend on which kernels were compiled before it.
    numba.core.registry.cpu_target.target_context.cached_internal_func.clear()
    fastmath = {"reassoc", "contract", "nsz"} if reorder_sums else False
    for callee in calls:
        numba.extending.register_jitable(forceinline=True)(callee)
    # Only Python calls a kernel, so the wrapper for C callers need not be compiled.
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    jit = functools.partial(numba.njit, signature, **options)
    try:
        try:
            return jit(cache=True)(function)
        except EOFError, pickle.UnpicklingError:  # Numba does not sync its cache, so a crash can truncate it.
            numba.core.caching.FunctionCache(function).flush()
            return jit(cache=True)(function)
    except EOFError, pickle.UnpicklingError, RuntimeError, OSError:  # No directory is writable, or the disk is full.
        return jit(cache=False)(function)
