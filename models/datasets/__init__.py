"""Readers of the data files that `neurotile reproduce` takes."""
