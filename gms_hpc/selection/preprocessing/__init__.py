"""The steps that a method applies to the rows before it tests or estimates anything."""

from gms_hpc.core.component import register_components

register_components(__name__, "transform")
