"""A model that runs in passes: the machine multiplies, one load of weights after another."""
