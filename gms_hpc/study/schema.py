"""The keys of a study, their defaults and their ranges."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

import gms_hpc.models.generators
import gms_hpc.models.graphs  # noqa: F401 - importing these registers their components
from gms_hpc.core.axes import CELL_AXES, MODEL_STATISTICS
from gms_hpc.core.axis_values import lowercase_keys, parse_component, parse_components, parse_numbers, validate_value
from gms_hpc.core.component import Component, Count, Level, Number, register_components, to_list
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import InputError, build_unknown_name_error
from gms_hpc.metrics.base import Metric
from gms_hpc.models.base import Family, Generator
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.models.targets.base import Target
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.study.scenario import (
    DEFAULT_MODEL,
    DENSITY_KEY_TYPES,
    SampleSize,
    Scenario,
    VariableCount,
    check_distinct_scenarios,
)
from gms_hpc.tabular.dataset import describe_similar_names

register_components("gms_hpc.data_analysis.pilot", "generator")
Component.plugin_adapters.defer_import("gms_hpc.plugins")

_DEFAULTS = {
    "seed": 0,
    **DEFAULT_MODEL,
    "matrices_per_graph": 1,
    "distribution": "gaussian",
    "replicates": 100,
    "network": ["partial", "pearson", "fechner", "kendall"],
    "alpha": 0.05,
    "target": "edges",
    "metrics": [],
}
# Most variance lies between models, so few replicates of each reach a given standard error soonest.
_STANDARD_ERROR_DEFAULTS = {"replicates": 10, "models": 10_000}
COMPONENT_BASE_CLASSES: dict[str, type[Component]] = {
    base_class.kind: base_class for base_class in (Family, Generator, Distribution, Network, Procedure)
}
_StandardError = Annotated[Number, Field(ge=1e-5, le=1)]
_PositiveCount = Annotated[Count, Field(ge=1, le=10**9)]


@dataclass(frozen=True)
class Study:
    """A validated study. Each field up to `metrics` is a key of the study file, and a tuple is an axis or a list."""

    title: str
    seed: int
    # The listed sizes and densities. Each is empty if it is omitted, as it may be where the graphs fix their own.
    variables: tuple[int, ...]
    density: tuple[float, ...]
    degree: tuple[float, ...]
    graph: tuple[Family, ...]
    generator: tuple[Generator, ...]
    # If not empty, it replaces `graph` and `generator`.
    scenario: tuple[Scenario, ...]
    models: int
    standard_error: float | None
    matrices_per_graph: int
    distribution: tuple[Distribution, ...]
    # The listed sizes, followed by those of the scenarios. Empty in a study that only draws models.
    sample_size: tuple[int, ...]
    replicates: int
    network: tuple[Network, ...]
    procedure: tuple[Procedure, ...]
    alpha: tuple[float, ...]
    target: Target
    metrics: tuple[Metric, ...]  # Only the requested ones. See `all_metrics`.
    # The sample sizes of the scenarios that have none of their own.
    listed_sample_sizes: tuple[int, ...]
    # The base of relative paths, and where plug-in modules are looked for.
    directory: Path = field(compare=False)

    @classmethod
    def parse(cls, config: Mapping[str, Any], directory: Path, overrides: Mapping[str, Any] | None = None) -> Study:
        """Validate `config`, with the keys in `overrides` replaced. Files that it names are relative to `directory`."""
        config = _apply_defaults(lowercase_keys(config), lowercase_keys(overrides or {}))

        def parse_optional_axis(key: str, value_type: Any, is_integer: bool = False) -> tuple[Any, ...]:
            return () if config.get(key) is None else parse_numbers(key, config[key], value_type, is_integer)

        standard_error = config.get("standard_error")
        if standard_error is not None:
            standard_error = validate_value("standard_error", standard_error, _StandardError)
        target = parse_component(Target, config["target"], directory)
        scenarios = [Scenario.parse(entry, directory, config) for entry in to_list(config.get("scenario"))]
        check_distinct_scenarios(scenarios)
        listed_sample_sizes = parse_optional_axis("sample_size", SampleSize, is_integer=True)
        scenario_sample_sizes = {sample_size for scenario in scenarios for sample_size in scenario.sample_size}
        study = cls(
            title=replace_control_characters(config.get("title", "")).strip(),
            seed=validate_value("seed", config["seed"], Count),
            variables=parse_optional_axis("variables", VariableCount, is_integer=True),
            density=parse_optional_axis("density", DENSITY_KEY_TYPES["density"]),
            degree=parse_optional_axis("degree", DENSITY_KEY_TYPES["degree"]),
            graph=() if scenarios else parse_components(Family, config["graph"], directory),
            generator=() if scenarios else parse_components(Generator, config["generator"], directory),
            scenario=parse_components(Scenario, scenarios, directory) if scenarios else (),
            models=validate_value("models", config.get("models", 1), _PositiveCount),
            standard_error=standard_error,
            matrices_per_graph=validate_value("matrices_per_graph", config["matrices_per_graph"], _PositiveCount),
            distribution=parse_components(Distribution, config["distribution"], directory),
            sample_size=_append_sorted(listed_sample_sizes, scenario_sample_sizes),
            replicates=validate_value("replicates", config["replicates"], _PositiveCount),
            network=parse_components(Network, config["network"], directory),
            procedure=parse_components(Procedure, config.get("procedure", target.default_procedures), directory),
            alpha=parse_numbers("alpha", config["alpha"], Level),
            target=target,
            metrics=_sort_metrics(
                metric for entry in to_list(config["metrics"]) for metric in parse_components(Metric, entry, directory)
            ),
            listed_sample_sizes=listed_sample_sizes,
            directory=directory,
        )
        study._check_required_keys(has_models="models" in config)
        study.all_metrics  # noqa: B018 - raises if two metrics share a label
        for distribution in study.distribution:
            target.validate_distribution(distribution)
        for method in itertools.chain(*study.methods):
            method.validate_signature()
        return study

    def _check_required_keys(self, has_models: bool) -> None:
        """Raise `InputError` if `variables` or a density is missing, or unless `has_models`."""
        for scenario in self.scenario:
            variable_counts = scenario.fixed_variable_counts or self.variables
            if not variable_counts:
                raise InputError(f"the scenario {scenario.label} needs 'variables', of its own or from the study.")
            if not self.density_axis and scenario.needs_density(variable_counts[0]):
                raise InputError(
                    f"the scenario {scenario.label} needs 'density' or 'degree', of its own or from the study."
                )
            if self.sample_size and not (scenario.sample_size or self.listed_sample_sizes):
                raise InputError(f"the scenario {scenario.label} needs 'sample_size', of its own or from the study.")
        has_density = not self.density_axis or self.axes[self.density_axis]
        for key, is_present, example in (
            ("variables", self.axes["variables"], 20),
            ("density", has_density, 0.2),
            ("models", has_models, 100),
        ):
            if not is_present:
                raise InputError(f"'{key}' is required. Add a line such as '{key}: {example}'.")

    @cached_property
    def density_axis(self) -> str:
        """The axis that sets the number of edges: "density", "degree", or "" if no scenario or graph needs one."""
        needs_axis = not self.scenario and any(scenario.family.needs_density for scenario in self.scenarios)
        if not (needs_axis or self.density or self.degree):
            return ""
        return "degree" if self.degree else "density"

    def convert_density(self, variable_count: int, density: float) -> float:
        """Convert `density`, on `variable_count` variables, to the unit of `density_axis`, rounded to 12 digits."""
        scale = variable_count - 1 if self.degree else 1
        return float(f"{density * scale:.12g}")

    @cached_property
    def scenarios(self) -> tuple[Scenario, ...]:
        """The listed scenarios, or else one for each combination of a graph and a generator."""
        combinations = itertools.product(self.graph, self.generator)
        return self.scenario or tuple(Scenario(graph=graph, generator=generator) for graph, generator in combinations)

    @cached_property
    def axes(self) -> dict[str, tuple[Any, ...]]:
        """The values of each point axis and cell axis, with the sizes and densities that scenarios or graphs fix."""
        axes: dict[str, tuple[Any, ...]] = {"variables": self._build_variables_axis()}
        if self.density_axis:
            axes[self.density_axis] = self._build_density_axis(axes["variables"])
        return axes | {axis: getattr(self, axis) for axis in (*self.point_axes, *self.cell_axes) if axis not in axes}

    def _build_variables_axis(self) -> tuple[int, ...]:
        """Return the listed numbers of variables, followed by those that scenarios or graphs fix.

        If the study has only fixed graphs, a list is not extended: it must match those graphs.
        """
        has_only_fixed_graphs = not self.scenario and all(
            scenario.family.get_fixed_graph() for scenario in self.scenarios
        )
        if self.variables and has_only_fixed_graphs:
            return self.variables
        fixed_counts = {count for scenario in self.scenarios for count in scenario.fixed_variable_counts}
        return _append_sorted(self.variables, fixed_counts)

    def _build_density_axis(self, variables_axis: tuple[int, ...]) -> tuple[float, ...]:
        """Return the listed densities or degrees, followed by those that are fixed at the sizes in `variables_axis`.

        If the study has a fixed graph and no family with a free density, a list is not extended: it must match.
        """
        fixed_values = set()
        has_free_density = False
        for scenario in self.scenarios:
            for variable_count in self.get_variable_counts(scenario, variables_axis):
                density = scenario.get_fixed_density(variable_count)
                if density is None:
                    has_free_density = True
                else:
                    fixed_values.add(self.convert_density(variable_count, density))
        listed_values = self.degree or self.density
        has_fixed_graph = not self.scenario and any(scenario.family.get_fixed_graph() for scenario in self.scenarios)
        if listed_values and has_fixed_graph and not has_free_density:
            return listed_values
        return _append_sorted(listed_values, fixed_values)

    def restrict_axes(self, values_by_axis: Mapping[str, tuple[Any, ...]]) -> Study:
        """Return a copy of the study that has only `values_by_axis` on those axes."""
        # The listed sizes and densities stay, because they determine the points at which each family is requested.
        changes: dict[str, Any] = {
            axis: values for axis, values in values_by_axis.items() if axis not in ("variables", self.density_axis)
        }
        restricted = replace(self, **changes)
        restricted.axes.update(self.axes | dict(values_by_axis))
        return restricted

    def get_variable_counts(self, scenario: Scenario, variables_axis: tuple[int, ...]) -> tuple[int, ...]:
        """Return the numbers of variables of `scenario`: its own, or else the study's, or else `variables_axis`."""
        return scenario.fixed_variable_counts or self.variables or variables_axis

    @property
    def point_axes(self) -> tuple[str, ...]:
        """The axes that determine the models, in the order of the result file's dimensions."""
        model_axes = ("scenario",) if self.scenario else ("graph", "generator")
        return ("variables", self.density_axis, *model_axes) if self.density_axis else ("variables", *model_axes)

    @property
    def cell_axes(self) -> tuple[str, ...]:
        """The axes within one task. A study that only draws models has none."""
        return CELL_AXES if self.sample_size else ()

    @property
    def samples_per_matrix(self) -> int:
        """`replicates`, or 1 in a study that only draws models, where a matrix is scheduled as one sample."""
        return self.replicates if self.sample_size else 1

    @cached_property
    def all_metrics(self) -> tuple[Metric, ...]:
        """The requested metrics and those that the procedures imply, in the order of the result file."""
        metric_classes = [Metric.find_class(name) for name in Component.registry["metric"]]
        implied_metrics = [
            metric_class() for metric_class in metric_classes if any(map(metric_class.is_implied_by, self.procedure))
        ]
        return _sort_metrics([*self.metrics, *implied_metrics])

    @cached_property
    def methods(self) -> list[list[Method]]:
        """The methods, indexed by network and then by procedure."""
        return [
            [self.target.build_method(network, procedure) for procedure in self.procedure] for network in self.network
        ]

    @cached_property
    def component_metadata(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The header entry of each component on an axis, by axis and then by label."""
        return {
            axis: {component.label: component.build_metadata() for component in components}
            for axis, components in self.axes.items()
            if axis in (*COMPONENT_BASE_CLASSES, "scenario")
        }

    @property
    def all_components(self) -> list[Component]:
        """All its graphs, generators, distributions, networks, procedures and requested metrics."""
        components = [component for scenario in self.scenario for component in scenario.nested_components]
        for key in (*COMPONENT_BASE_CLASSES, "metrics"):
            components += getattr(self, key)
        return components

    def list_warnings(self) -> list[str]:
        """Return a warning for each group of similar node names in the fixed graphs."""
        warnings: list[str] = []
        for scenario in self.scenarios:
            if graph := scenario.family.get_fixed_graph():
                warnings += describe_similar_names(graph.names)
        return list(dict.fromkeys(warnings))

    def list_input_files(self) -> list[Path]:
        """Return the files that the components read, which no output may replace."""
        return [path for component in self.all_components for path in component.list_input_paths(self.directory)]

    def to_config(self) -> dict[str, Any]:
        """Return a mapping that `parse` accepts, with the default of every key that applies made explicit."""
        unused_keys = () if self.sample_size else (*CELL_AXES, "replicates", "target", "metrics")
        config = {}
        for key in _STUDY_KEYS:
            value = self.listed_sample_sizes if key == "sample_size" else getattr(self, key)
            if key not in unused_keys and value not in ((), None, ""):
                config[key] = _to_config_value(value)
        return config


_STUDY_KEYS = [
    study_field.name for study_field in fields(Study) if study_field.name not in ("listed_sample_sizes", "directory")
]


def _to_config_value(value: Any) -> Any:
    """Return `value` as a study file has it. A component without options is only its label."""
    if isinstance(value, tuple):
        return [_to_config_value(item) for item in value]
    return value.to_short_config() if isinstance(value, Component) else value


def _apply_defaults(config: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge the defaults, `config` and `overrides`. Raise `InputError` for an unknown, empty or conflicting key."""
    if overrides.keys() & {"density", "degree"}:  # Either replaces the other.
        config = {key: value for key, value in config.items() if key not in ("density", "degree")}
    config = config | overrides
    for key, value in config.items():
        if key not in _STUDY_KEYS:
            raise build_unknown_name_error("key", key, _STUDY_KEYS)
        if value is None and key not in ("sample_size", "standard_error"):
            raise InputError(f"{key} has no value. Give it one, or leave the key out.")
    if {"density", "degree"} <= config.keys():
        raise InputError("give either 'density' or 'degree', not both.")
    if config.get("standard_error") is None:
        return _DEFAULTS | config
    return _DEFAULTS | _STANDARD_ERROR_DEFAULTS | config


def _sort_metrics(metrics: Iterable[Metric]) -> tuple[Metric, ...]:
    """Sort `metrics` and drop duplicates. Results are selected by label in any case, so labels must be unique."""
    metrics_by_label: dict[str, Metric] = {}
    for metric in metrics:
        if metric.label.lower() in MODEL_STATISTICS:
            raise InputError(f"the metric label {metric.label} is that of a statistic of the models. Choose another.")
        first = metrics_by_label.setdefault(metric.label.lower(), metric)
        if first.identity != metric.identity:
            raise InputError(
                f"two metrics have one label, {metric.label}: {first.stream_key} and {metric.stream_key}. "
                "Give one another 'label'."
            )
    return tuple(sorted(metrics_by_label.values(), key=lambda metric: (metric.sort_order, metric.label)))


def _append_sorted(listed_values: tuple[Any, ...], extra_values: set[Any]) -> tuple[Any, ...]:
    """Return `listed_values`, followed by the other `extra_values` in ascending order."""
    return (*listed_values, *sorted(extra_values - set(listed_values)))
