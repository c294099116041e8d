"""The base class of targets, and the default target `edges`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axis_values import parse_component
from gms_hpc.core.component import Component
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.models.distributions.sampling import SampleBatch, SampleRequest, StreamFactory
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure


class Target(Component):
    """Defines which pairs of a model are true. A subclass implements `compute_truth`.

    In each method, `is_conditional` says that K is the precision matrix and not the covariance matrix, and `streams`
    are the model's random streams.
    """

    kind: ClassVar[str] = "target"
    # The procedures of a study that names none.
    default_procedures: ClassVar[tuple[str, ...]] = ("SI", "B", "H", "BH", "BY")

    def compute_truth(self, model: Model, is_conditional: bool, streams: StreamFactory) -> Bools:
        """Return the mask of the true pairs of `model`, in pair order, or raise `Infeasible`."""
        raise NotImplementedError

    def compute_true_values(
        self, model: Model, is_conditional: bool, streams: StreamFactory, network: Network | None
    ) -> Floats:
        """Return the population value of each pair of `model`: on the scale of `network`, or else as a correlation."""
        correlations = model.get_pair_correlations(is_conditional)
        return network.convert_correlations(correlations) if network else correlations

    def build_method(self, network: Network, procedure: Procedure) -> Method:
        """Combine `network` and `procedure` into the method that tests this target's hypotheses."""
        return Method(network, procedure)

    def find_incompatibility(self, method: Method) -> str | None:
        """Return why `method`, though valid in itself, does not apply to this target, or None if it does."""
        return None

    def validate_distribution(self, distribution: Distribution) -> None:
        """Raise `InputError` if this target's options do not apply to `distribution`."""

    def get_largest_group_size(self, sample_size: int) -> int:
        """Return the row count of the largest group that `draw_samples` draws at this `sample_size`."""
        return sample_size

    def draws_rows(self, distribution: Distribution, method: Method) -> bool:
        """Return whether `distribution` draws the largest group's rows for `method`, and not only their scatter."""
        return method.needs_rows or not distribution.get_sample_source(method.network).scatter_first

    def draw_samples(self, model: Model, distribution: Distribution, request: SampleRequest) -> Iterator[SampleBatch]:
        """Yield the batches of `request` from `distribution`. All its sources must interpret `model` alike."""
        return distribution.draw_samples(request)


class Edges(Target):
    """The model's graph: the pairs whose entry of K is not zero."""

    name: ClassVar[str] = "edges"

    def compute_truth(self, model: Model, is_conditional: bool, streams: StreamFactory) -> Bools:
        return model.graph.edge_mask


def is_same_target(first_config: Any, second_config: Any) -> bool:
    """Compare two targets as result files record them. An option that is set to its default makes no difference."""
    if first_config == second_config:
        return True
    first_target = parse_component(Target, first_config, Path())
    second_target = parse_component(Target, second_config, Path())
    return first_target.get_effective_options() == second_target.get_effective_options()
