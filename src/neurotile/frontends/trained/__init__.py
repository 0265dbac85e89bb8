"""Trained models from other tools, on the machine.

A reader turns a file into a `Graph` of layers in the model's own units. `fitted.fit` then either
unrolls it into a `Layout` of neurons, or cuts its weights into a `Plan` of passes. `finetuning`
trains the graph and fits it again, and `ImportedModel` is what users hold.
"""
