"""The default test, `partial_auto`: its diagnostic checks and its corrections. Start with `network.py`."""

from gms_hpc.core.component import register_components

register_components(__name__, "network")
