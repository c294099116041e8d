"""Carrying the checkpoints of existing files into the file of a larger study."""

from collections.abc import Sequence

import numpy as np

from gms_hpc.core.axes import PAIR_OUTCOMES, VARIANCES
from gms_hpc.numerics.compensated_sums import FIELD_COUNT, FIELD_COUNT_WITH_SQUARES
from gms_hpc.storage.checkpoint import read_checkpoint
from gms_hpc.storage.header import Header
from gms_hpc.storage.range_sums import RangeSums, TaskSums
from gms_hpc.storage.source_file import SourceFile


def transfer_checkpoints(target: Header, sources: Sequence[SourceFile]) -> list[RangeSums]:
    """Return the checkpoints of `sources` in the tasks and cells of `target`. Longer ranges take precedence."""
    ranges = [
        _map_range(part, source, target)
        for source in sources
        # The sums of a study without samples have no cell to map.
        if source.file.header.cell_axes == target.cell_axes
        for part in read_checkpoint(source.file.path)
    ]
    study = target.get_document("study")
    sums_by_task: dict[int, TaskSums] = {}
    for part in sorted(ranges, key=lambda part: -len(part.replicates)):
        if part.task not in sums_by_task:
            empty_mask = np.zeros(part.entry_mask.shape, bool)
            sums_by_task[part.task] = TaskSums(study["matrices_per_graph"], study.get("replicates", 1), empty_mask)
        sums_by_task[part.task].add(part)
    return [part for sums in sums_by_task.values() for part in sums.list_ranges()]


def _map_range(part: RangeSums, source: SourceFile, target: Header) -> RangeSums:
    """Return a `part` of the checkpoint of `source` with the task, cells and metrics of `target`."""
    part = part._replace(task=int(source.find_target_tasks(np.array(part.task))))
    if not target.cell_axes:
        return part
    entry_mask = source.map_coverage(part.entry_mask)
    cell_count, metric_count = entry_mask.shape
    field_count = FIELD_COUNT_WITH_SQUARES if VARIANCES in target.dimensions else FIELD_COUNT
    cell_indices = source.map_indices(target.cell_axes)
    column_indices = [*source.map_indices(["metric"]), *range(metric_count, metric_count + len(PAIR_OUTCOMES))]
    sums = np.zeros((cell_count, metric_count + len(PAIR_OUTCOMES), field_count))
    sums[np.ix_(cell_indices, column_indices)] = part.sums[:, :, :field_count]
    # A sweep that has grown makes some entries outdated.
    return part._replace(entry_mask=entry_mask, sums=sums).restrict(entry_mask)
