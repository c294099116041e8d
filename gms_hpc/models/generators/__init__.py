"""Generators: the components that draw a matrix on a graph."""

from gms_hpc.core.component import register_components

register_components(__name__, "generator")
