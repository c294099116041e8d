"""The source of the true partial correlations in a power analysis: a pilot dataset, or an assumed model."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.data_analysis.notes import describe_fit
from gms_hpc.data_analysis.options import SelectOptions
from gms_hpc.data_analysis.pilot.estimates import fit_pilot
from gms_hpc.data_analysis.pilot.fitted import Fitted
from gms_hpc.data_analysis.result import Selection, build_selection
from gms_hpc.errors import InputError, format_option
from gms_hpc.models.base import Generator
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.models.generators.matrix import Matrix
from gms_hpc.selection.method import Method

# A pilot shows which edges reach the strength `at_least` only if that exceeds this many standard errors.
_MIN_RESOLVED_STANDARD_ERRORS = 4
# Rare yes-or-no answers can need this many times the rows of Gaussian variables.
_MAX_SIZE_FACTOR = 10


@dataclass(frozen=True)
class EffectSource:
    """The models to simulate, and what is known about the rows that the user will collect."""

    # The generator of the first estimate, and any generator whose true edges are those of at least `at_least`.
    generators: list[Generator]
    variable_count: int
    # The sample sizes to simulate if the user names none.
    default_sizes: Floats
    notes: list[str]
    # The pilot's graph. None for an assumed model.
    selection: Selection | None = None
    # The information in a user's row, as a fraction of that in a complete and independent Gaussian row.
    relative_efficiency: float = 1.0
    # Whether a pilot is precise enough to tell which edges reach `at_least`.
    resolves_at_least: bool = True
    # Whether every edge of an assumed model reaches `at_least`, so that both estimates are about the same edges.
    has_only_strong_edges: bool = False


def load_pilot_source(data: Any, options: SelectOptions, method: Method, at_least: float, seed: int) -> EffectSource:
    """Fit `method` to the pilot `data`, read with `options`, and return its posterior as the source of models."""
    pilot = fit_pilot(options.read_dataset_for_method(method, data), method, options.alpha, seed)
    selection = build_selection(pilot.fit, describe_fit(pilot.fit, options.alpha), options.alpha)
    if not selection.edges["selected"].any():
        raise InputError(
            f"no edge was selected, so there is no graph to find again. {selection.description} "
            f"You can plan from assumed partial correlations, with {format_option('model')}."
        )
    generator_options = options.get_non_default_options()
    generator_options["data"] = Path(data).absolute() if isinstance(data, str | PathLike) else Path("data")
    if seed:  # The saved study must fit the pilot in the same way.
        generator_options["seed"] = seed
    return EffectSource(
        generators=[
            Fitted.from_pilot(pilot, generator_options),
            Fitted.from_pilot(pilot, generator_options | {"at_least": at_least}),
        ],
        variable_count=len(selection.names),
        default_sizes=selection.sample_size * 2.0 ** np.arange(-3, 5.5, 0.5),
        notes=[],
        selection=selection,
        relative_efficiency=pilot.relative_efficiency,
        resolves_at_least=bool(at_least * np.sqrt(np.median(pilot.information)) > _MIN_RESOLVED_STANDARD_ERRORS),
    )


def load_model_source(
    model: Any, options: SelectOptions, method: Method, at_least: float | None, distribution: Distribution
) -> EffectSource:
    """Return `model`, a matrix of partial correlations or a file, as the only model for `method` and `distribution`."""
    dataset_options = sorted(options.get_non_default_options().keys() - {"network", "procedure", "alpha"})
    if dataset_options:
        raise InputError(
            f"{format_option(dataset_options[0])} is for a table of data, and {format_option('model')} has none. "
            "Omit one of them."
        )
    if isinstance(model, str | PathLike):
        generator = Matrix.create_and_load({"file": Path(model).absolute()}, Path.cwd())
    else:
        generator = Matrix.from_array(model)
    strengths = np.abs(np.triu(generator.matrix, 1))
    if not strengths.any():
        raise InputError("the model has no edge to find. Give at least one non-zero partial correlation.")
    variable_count = len(strengths)
    min_strength = strengths[strengths > 0].min()
    generators: list[Generator] = [generator]
    if at_least and min_strength < at_least <= strengths.max():
        generators.append(generator.restrict_truth(at_least))
    # With this many Gaussian rows, the weakest edge is almost 8 standard errors from zero.
    gaussian_size = 60 / min_strength**2
    size_factor = 1 if distribution.is_iid_gaussian else _MAX_SIZE_FACTOR
    max_size = variable_count + 10 + gaussian_size * size_factor
    return EffectSource(
        generators=generators,
        variable_count=variable_count,
        default_sizes=np.geomspace(variable_count + 5, max_size, 20),
        notes=options.describe_unused_alpha(method),
        has_only_strong_edges=bool(at_least and at_least <= min_strength),
    )
