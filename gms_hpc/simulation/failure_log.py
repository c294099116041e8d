"""The first failure of each kind, with the `replay` command that repeats it."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gms_hpc.core.component import Component
from gms_hpc.core.formatting import format_value
from gms_hpc.core.task_context import TaskContext, get_task_context
from gms_hpc.models.sampler import Point
from gms_hpc.selection.samples import Failures
from gms_hpc.study.schema import Study


class ReplayCommands:
    """Spells a position in `study` as a shell command. `source_arguments` give `replay` that study."""

    def __init__(self, study: Study, source_arguments: Sequence[str] = ()) -> None:
        self._study = study
        self._prefix = f"gms-hpc replay {shlex.join(source_arguments)}"
        # Cached, because a rank with plug-ins formats a command before each call.
        self._point_options: dict[int, str] = {}
        self._cell_options: dict[tuple[Any, ...], str] = {}

    def format_command(self, context: TaskContext, replicate: int | None = None) -> str:
        """Return the command for the position of `context`, or for another `replicate` there. It is "" before any."""
        if context.model is None:
            return ""
        point_index, model_index, matrix_index = context.model
        if point_index not in self._point_options:
            self._point_options[point_index] = self._format_where(self._get_point_values(point_index))
        cell_key = tuple(context.cell.values())
        if cell_key not in self._cell_options:
            self._cell_options[cell_key] = self._format_where(context.cell)
        command = (
            f"{self._prefix}{self._point_options[point_index]}{self._cell_options[cell_key]} --model {model_index}"
        )
        if matrix_index:
            command += f" --matrix {matrix_index}"
        if context.cell:
            command += f" --replicate {context.replicate if replicate is None else replicate}"
        return f"{command} -o replay"

    def _get_point_values(self, point_index: int) -> dict[str, Any]:
        axes = {axis: self._study.axes[axis] for axis in self._study.point_axes}
        indices = np.unravel_index(point_index, [len(values) for values in axes.values()])
        return {axis: axes[axis][index] for axis, index in zip(axes, indices, strict=True)}

    def _format_where(self, values: Mapping[str, Any]) -> str:
        """Return an option for each axis in `values` that has several values in the study."""
        options = ""
        for axis, value in values.items():
            if len(self._study.axes[axis]) > 1:
                text = value.label if isinstance(value, Component) else format_value(value)
                options += f" --where {shlex.quote(f'{axis}={text}')}"
        return options


class FailureLog:
    """Keeps one message for each component that has failed, at the position of the current task context."""

    def __init__(self, replay_commands: ReplayCommands) -> None:
        self.replay_commands = replay_commands
        self.messages: dict[str, str] = {}

    def record_failures(self, label: str, failures: Failures) -> None:
        """Record the first of the current batch's `failures` of the component `label`, unless it has failed before."""
        if failures and label not in self.messages:
            context, index = get_task_context(), min(failures)
            command = self.replay_commands.format_command(context, context.replicates[index])
            self.messages[label] = f"{label} failed on a sample: {failures[index]}. To see it again: {command}"

    def record_infeasible(self, point: Point, reason: Exception) -> None:
        """Record that the generator found no matrix at `point`, unless it has failed before."""
        if (label := point.generator.label) not in self.messages:
            command = self.replay_commands.format_command(get_task_context())
            self.messages[label] = f"infeasible: {point}: {reason}. To see it again: {command}"
