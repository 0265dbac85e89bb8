"""Two complete systems, from a data set on disk to a score on simulated chips.

The commands `mnist` and `digits` run them. They are not part of the Python API.
"""
