"""String, Fisher and automaton kernels, of Saunders, Shawe-Taylor and Vinokourov (NIPS 2002)."""

from neurotile.models.strings.subsequence import SubsequenceKernel
from neurotile.models.strings.transitions import FisherKernel, FSAKernel, NGramKernel

__all__ = ["FSAKernel", "FisherKernel", "NGramKernel", "SubsequenceKernel"]
