"""How far to trust the graph that an algorithm finds in data."""

import lazy_loader

# The names in __init__.pyi are imported on first use: analysis starts no MPI, and a computing rank loads no pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
