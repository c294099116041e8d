"""The spanning tree and the threshold graph of a market network (Kalyagin, Koldanov, Koldanov and Pardalos 2020)."""

from typing import ClassVar

from pydantic import Field

from gms_hpc.core.arrays import Bools
from gms_hpc.core.component import Number
from gms_hpc.errors import Infeasible
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.sampling import StreamFactory
from gms_hpc.models.targets.base import Target
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.procedures.tree import SpanningTree, find_spanning_trees

# Correlations that differ by less count as equal, because the difference can be rounding error.
_TIE_TOLERANCE = 1e-10


class Tree(Target):
    """The maximum spanning tree of the true correlations, with their signs."""

    name: ClassVar[str] = "tree"
    default_procedures: ClassVar[tuple[str, ...]] = ("tree",)

    def compute_truth(self, model: Model, is_conditional: bool, streams: StreamFactory) -> Bools:
        variable_count = model.graph.variable_count
        correlations = model.get_pair_correlations(is_conditional)[None]
        tree = find_spanning_trees(correlations, variable_count)
        # The tree is unique if it is still the maximum after its own edges are weakened slightly.
        perturbed_tree = find_spanning_trees(correlations - _TIE_TOLERANCE * tree, variable_count)
        if (perturbed_tree != tree).any():
            raise Infeasible("this model's spanning tree is not unique, because some of its correlations are equal")
        return tree[0]

    def find_incompatibility(self, method: Method) -> str | None:
        if isinstance(method.procedure, SpanningTree) or method.procedure.is_plugin:
            return None
        return f"{method.procedure.label} does not look for a tree"


class Threshold(Target):
    """The pairs whose true correlation exceeds a threshold. Every test is then one-sided."""

    name: ClassVar[str] = "threshold"
    above: Number = Field(gt=-1, lt=1, description="the threshold")

    def compute_truth(self, model: Model, is_conditional: bool, streams: StreamFactory) -> Bools:
        return model.get_pair_correlations(is_conditional) > self.above + _TIE_TOLERANCE

    def build_method(self, network: Network, procedure: Procedure) -> Method:
        return Method(network, procedure, above=self.above)
