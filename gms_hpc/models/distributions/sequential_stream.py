"""A random stream from which one replicate after another draws, and which a range of replicates can enter anywhere."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

from gms_hpc.core.arrays import Floats, Rng
from gms_hpc.core.jit import get_time_excluding_compilation
from gms_hpc.core.task_context import check_cancelled, get_task_context

_MAX_CACHED_STREAMS = 256
_MAX_CACHED_POSITIONS = 4
# For each stream's initial state, its states at some positions. A rank mostly goes on from where it stopped.
_cached_states: OrderedDict[bytes, dict[int, Mapping[str, Any]]] = OrderedDict()


class SequentialStream:
    """The stream `rng`, from its start. `draw_values(rng, count)` draws the values of the next `count` replicates."""

    def __init__(self, rng: Rng, draw_values: Callable[[Rng, int], Floats], max_batch_size: int) -> None:
        self._rng = rng
        self._draw_values = draw_values
        self.max_batch_size = max_batch_size
        self._position = 0
        self._states: dict[int, Mapping[str, Any]] | None = None

    def draw(self, replicate_count: int) -> Floats:
        """Return the values of the next `replicate_count` replicates."""
        self._position += replicate_count
        return self._draw_values(self._rng, replicate_count)

    def seek(self, position: int) -> None:
        """Move from the start to the replicate `position`, by drawing those before it that no cached state skips."""
        start_time = get_time_excluding_compilation()
        key = self._rng.bit_generator.state["state"]["state"].tobytes()
        self._states = _cached_states[key] = _cached_states.pop(key, {})
        if len(_cached_states) > _MAX_CACHED_STREAMS:
            _cached_states.popitem(last=False)
        self._position = max((cached for cached in self._states if cached <= position), default=0)
        if self._position:
            self._rng.bit_generator.state = self._states[self._position]
        while self._position < position:
            check_cancelled()
            self.draw(min(self.max_batch_size, position - self._position))
        self.cache_state()
        get_task_context().setup_seconds += get_time_excluding_compilation() - start_time

    def cache_state(self) -> None:
        """Let a later `seek` start from the current position, if this stream has been sought."""
        if self._states is not None and self._position:
            self._states[self._position] = self._rng.bit_generator.state
            if len(self._states) > _MAX_CACHED_POSITIONS:
                del self._states[next(iter(self._states))]
