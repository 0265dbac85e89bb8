"""The Cascade SVM of Graf, Cosatto, Bottou, Durdanovic and Vapnik (NIPS 2004)."""

from neurotile.models.cascade.estimator import CascadeSVC

__all__ = ["CascadeSVC"]
