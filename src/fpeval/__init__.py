"""How often a detector raises a false alarm, which conf to ship, and which version is better."""

import lazy_loader

# The names in `__init__.pyi` load on first use, so that `fpeval --help` imports nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
