"""Newscast EM, of Kowalczyk and Vlassis (NIPS 2004): a Gaussian mixture fitted by gossip."""

from neurotile.models.newscast.estimator import NewscastEM
from neurotile.models.newscast.gossip import Gossip, cycles_needed

__all__ = ["Gossip", "NewscastEM", "cycles_needed"]
