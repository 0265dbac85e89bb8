"""Published learning rules, each as a short reference.

An online rule's `partial_fit` may be given outputs that other hardware computed.
"""

from neurotile._runtime.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, __file__)
