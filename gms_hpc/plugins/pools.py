"""Process pools that a plug-in starts while it is called."""

import contextlib
import multiprocessing
import os
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass
class _ActiveCall:
    """A plug-in call in progress. Its `seed` and `fork_count` seed the next child process."""

    seed: int
    fork_count: int = 0


_active_calls: list[_ActiveCall] = []


@contextlib.contextmanager
def fork_seeded_workers(seed: int) -> Iterator[None]:
    """Make `fork` the start method within the block, unless the program has chosen `spawn`. `seed` seeds the workers.

    Workers of the default, `forkserver`, do not inherit NumPy's global state. They also import the main script again,
    which initializes MPI a second time. Python reports that default as if it had been chosen, once a pool has used it.
    """
    previous_method = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn" if previous_method == "spawn" else "fork", force=True)
    _active_calls.append(_ActiveCall(seed))
    try:
        yield
    finally:
        _active_calls.pop()
        multiprocessing.set_start_method(previous_method, force=True)


@contextlib.contextmanager
def bind_in_main(definitions: Mapping[str, Any]) -> Iterator[None]:
    """Bind `definitions` in `__main__` within the block. A pool pickles only the object that its name is bound to."""
    namespace = vars(sys.modules["__main__"])
    shadowed = {name: namespace[name] for name in definitions if name in namespace}
    namespace.update(definitions)
    try:
        yield
    finally:
        for name in definitions:
            del namespace[name]
        namespace.update(shadowed)


def _count_fork() -> None:
    if _active_calls:
        _active_calls[-1].fork_count += 1


def _seed_child() -> None:
    """Replace the seed that the module `random` takes from the operating system in every forked process."""
    if _active_calls:
        random.seed(f"{_active_calls[-1].seed}/{_active_calls[-1].fork_count}")
        _active_calls.append(_ActiveCall(random.getrandbits(32)))  # For the forks of this child.


os.register_at_fork(before=_count_fork, after_in_child=_seed_child)
