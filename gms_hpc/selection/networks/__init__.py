"""Networks: the measures of dependence between two variables, each with its test."""

from gms_hpc.core.component import register_components

register_components(__name__, "network")
