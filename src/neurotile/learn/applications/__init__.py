"""Two complete systems, from a data set on disk to a score on simulated chips."""
