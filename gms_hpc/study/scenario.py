"""A scenario: a graph and a generator, with any size and density of their own.

A study lists scenarios by name, or has one for each combination of its graphs and generators.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from gms_hpc.core.axis_values import lowercase_keys, parse_component, parse_numbers, validate_value
from gms_hpc.core.component import Component, Count, Number
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import InputError, build_unknown_name_error
from gms_hpc.models.base import Family, Generator
from gms_hpc.tabular.dataset import MAX_VARIABLES

VariableCount = Annotated[Count, Field(ge=2, le=MAX_VARIABLES)]
DENSITY_KEY_TYPES = {
    "density": Annotated[Number, Field(ge=0, le=1)],
    "degree": Annotated[Number, Field(ge=0, lt=MAX_VARIABLES)],
}
DEFAULT_MODEL = {"graph": "erdos_renyi", "generator": "dominant_diagonal"}
MAX_SAMPLE_SIZE = 100_000
SampleSize = Annotated[Count, Field(ge=2, le=MAX_SAMPLE_SIZE)]
_SCENARIO_KEYS = ("label", "variables", "sample_size", *DENSITY_KEY_TYPES, *DEFAULT_MODEL)


class Scenario(Component):
    """A graph family and a generator. Its other options replace the study's keys of the same names."""

    kind: ClassVar[str] = "scenario"
    graph: Family
    generator: Generator
    variables: tuple[int, ...] = ()
    density: float | None = None
    degree: float | None = None
    sample_size: tuple[int, ...] = ()
    title: str = ""

    @classmethod
    def parse(cls, config: Any, study_directory: Path, study_config: Mapping[str, Any] = DEFAULT_MODEL) -> Self:
        """Validate `config`, with files relative to `study_directory`, and any missing part from `study_config`."""
        if not isinstance(config, Mapping):
            raise InputError("write a scenario as in {label: Band, graph: band, degree: 2}.")
        config = lowercase_keys(config)
        for key in config:
            if key not in _SCENARIO_KEYS:
                raise build_unknown_name_error("key of a scenario", key, _SCENARIO_KEYS)
        generator = parse_component(Generator, config.get("generator", study_config["generator"]), study_directory)
        defaults = DEFAULT_MODEL if generator.get_graph_family() else study_config
        graph = parse_component(Family, config.get("graph", defaults["graph"]), study_directory)
        options: dict[str, Any] = {"variables": (), "title": ""}
        if "variables" in config:
            options["variables"] = parse_numbers("variables", config["variables"], VariableCount, is_integer=True)
        if "sample_size" in config:
            sample_sizes = parse_numbers("sample_size", config["sample_size"], SampleSize, is_integer=True)
            options["sample_size"] = tuple(sorted(sample_sizes))
        for key, value_type in DENSITY_KEY_TYPES.items():
            if key in config:
                options[key] = validate_value(key, config[key], value_type)
        if config.get("label") is not None:
            options["title"] = replace_control_characters(config["label"]).strip()
        scenario = cls(graph=graph, generator=generator, **options)
        scenario._check_conflicts()
        return scenario

    def _check_conflicts(self) -> None:
        """Raise `InputError` if the density is set twice, or if `variables` contradicts a fixed graph."""
        fixed_graph = self.family.get_fixed_graph()
        family_density = self.family.get_fixed_density(fixed_graph.variable_count if fixed_graph else 2)
        if sum(value is not None for value in (self.density, self.degree, family_density)) > 1:
            raise InputError(
                f"the scenario {self.label} sets its number of edges twice. "
                "Keep one of 'density', 'degree' and a graph that fixes its edges."
            )
        if fixed_graph and set(self.variables) - {fixed_graph.variable_count}:
            raise InputError(
                f"the scenario {self.label} has {fixed_graph.variable_count} variables. Leave its 'variables' out."
            )

    @property
    def family(self) -> Family:
        """The family that graphs are drawn from: the generator's if it has one, and otherwise `graph`."""
        return self.generator.get_graph_family() or self.graph

    @property
    def fixed_variable_counts(self) -> tuple[int, ...]:
        """The numbers of variables that a fixed graph or `variables` sets. It is empty if the study's apply."""
        fixed_graph = self.family.get_fixed_graph()
        return (fixed_graph.variable_count,) if fixed_graph else self.variables

    def get_fixed_density(self, variable_count: int) -> float | None:
        """Return the density that the scenario or its family sets on `variable_count` variables, or None."""
        if self.degree is not None:
            return self.degree / (variable_count - 1)
        return self.family.get_fixed_density(variable_count) if self.density is None else self.density

    def needs_density(self, variable_count: int) -> bool:
        """Return whether it takes its density on `variable_count` variables from the study."""
        return self.family.needs_density and self.get_fixed_density(variable_count) is None

    @property
    def nested_components(self) -> tuple[Component, ...]:
        """The graph family and the generator, or only the generator if it makes its own graphs."""
        return (self.generator,) if self.generator.get_graph_family() else (self.graph, self.generator)

    def _dump_options(self, *keys: str) -> dict[str, Any]:
        """Return those of the options `keys` that are set."""
        return self.model_dump(mode="json", include=set(keys), exclude_defaults=True)

    def get_description(self) -> str:
        """Return the labels of the components, and any density, degree or sample sizes."""
        settings = [f"{key} {value:g}" for key, value in self._dump_options(*DENSITY_KEY_TYPES).items()]
        if self.sample_size:
            settings.append(f"sample_size {' and '.join(map(str, self.sample_size))}")
        return ", ".join([" with ".join(component.label for component in self.nested_components), *settings])

    def get_given_options(self) -> dict[str, Any]:
        """Return only a name: the user's label, or else the description."""
        return {"name": self.title or self.get_description()}

    def get_effective_options(self) -> dict[str, Any]:
        """Return the components' keys and the other options. Without `variables`, so that a study can add to those."""
        name = " with ".join(component.stream_key for component in self.nested_components)
        return {"name": name, **self._dump_options("sample_size", *DENSITY_KEY_TYPES)}

    def to_config(self) -> dict[str, Any]:
        """Return the scenario as a study file has it."""
        component_configs = {component.kind: component.to_config() for component in self.nested_components}
        return {
            "label": self.label,
            **self._dump_options("variables", "sample_size", *DENSITY_KEY_TYPES),
            **component_configs,
        }

    def revisions(self) -> dict[str, int]:
        """Return the revisions of the graph family and of the generator."""
        return self.graph.revisions() | self.generator.revisions()


def check_distinct_scenarios(scenarios: list[Scenario]) -> None:
    """Raise `InputError` if two of `scenarios` differ only in `variables`, which is an axis of the results."""
    first_by_identity: dict[str, Scenario] = {}
    for scenario in scenarios:
        first = first_by_identity.setdefault(scenario.identity, scenario)
        if first.variables and scenario.variables and first.variables != scenario.variables:
            variable_counts = sorted({*first.variables, *scenario.variables})
            raise InputError(
                f"the scenarios {first.label} and {scenario.label} differ only in 'variables'. "
                f"Write one scenario with 'variables: {variable_counts}'."
            )
