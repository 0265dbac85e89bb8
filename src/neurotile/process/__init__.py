"""A real process: cells of transistors, their figures, and what a design costs."""

from neurotile._runtime.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
