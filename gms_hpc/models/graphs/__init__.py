"""Graph families: the components that draw graphs."""

from gms_hpc.core.component import register_components

register_components(__name__, "graph")
