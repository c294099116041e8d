"""Distributions: the components that draw samples from a model."""

from gms_hpc.core.component import register_components

register_components(__name__, "distribution")
