"""What the ranks send each other in a round."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.errors import GmsError
from gms_hpc.parallel.scheduler import Chunk
from gms_hpc.storage.range_sums import RangeSums, Segment
from gms_hpc.study.grid import Grid


@dataclass
class WorkAssignment:
    """One round: a pass over the pending tasks, as rank 0 broadcasts it."""

    grid: Grid
    path: Path
    # The file as the user named it.
    display_name: str
    # The size of the file without its checkpoint.
    file_size: int
    # By array: where it starts in the file, and its values for one task.
    offsets: dict[str, int]
    row_lengths: dict[str, int]
    # The masks (cell, metric) of the file's partial tasks. It is empty if there is none.
    coverages: list[Bools]


class ChunkRequest(NamedTuple):
    """From rank 0 to a worker. If the chunk's task was started before, `segments` are the parts that it lacks."""

    chunk: Chunk
    segments: list[Segment] | None


class ControlMessage(Enum):
    """From rank 0 to a worker."""

    FINISH = auto()  # No more chunks will come.
    STOP = auto()  # Cancel the current chunk.
    ROUND_END = auto()  # The last message of a round.


@dataclass
class ChunkReport:
    """From a worker, after a chunk."""

    # How many of the chunk's first tasks it has written.
    complete_count: int
    # What it has computed of the next task, if it did not complete that. It has not started the others.
    ranges: list[RangeSums]
    # A `Timing` for each task that it has touched.
    timings: Floats
    # The entries that its `FailureLog` has gained.
    failure_messages: dict[str, str]


@dataclass
class WorkerExit:
    """From a worker, after it has closed the file. If that was early, it has an `error` or its current `ranges`."""

    error: GmsError | None
    ranges: list[RangeSums] = field(default_factory=list)
