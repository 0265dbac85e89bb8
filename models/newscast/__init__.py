"""Newscast EM, of Kowalczyk and Vlassis (NIPS 2004): a Gaussian mixture fitted by gossip."""
