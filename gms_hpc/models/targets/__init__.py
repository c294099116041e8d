"""Targets: the components that define which pairs of a model a method should select."""

from gms_hpc.core.component import register_components

register_components(__name__, "target")
