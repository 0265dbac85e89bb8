"""Reference algorithms, with scikit-learn's conventions.

They know nothing of the machine. `neurotile.models.onchip` drives it with them.
"""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.models.cascade import CascadeSVC
    from neurotile.models.newscast import Gossip, NewscastEM
    from neurotile.models.strings import FisherKernel, FSAKernel, NGramKernel, SubsequenceKernel

__all__ = [
    "CascadeSVC",
    "FSAKernel",
    "FisherKernel",
    "Gossip",
    "NGramKernel",
    "NewscastEM",
    "SubsequenceKernel",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    cascade=["CascadeSVC"],
    newscast=["Gossip", "NewscastEM"],
    strings=["FSAKernel", "FisherKernel", "NGramKernel", "SubsequenceKernel"],
)
