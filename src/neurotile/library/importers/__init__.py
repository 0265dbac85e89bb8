"""Trained models from other tools, as networks.

A reader turns a file into a `Graph` of rectifier layers in the model's own units, and `lay_out`
fits that to the machine. `neurotile.import_onnx` and `neurotile.import_nir` do both.
"""

from neurotile.library.importers.graph import Graph
from neurotile.library.importers.layout import Layout, lay_out
from neurotile.library.importers.nir_file import read_nir
from neurotile.library.importers.onnx_file import read_onnx
from neurotile.library.importers.scaling import Scaling

__all__ = ["Graph", "Layout", "Scaling", "lay_out", "read_nir", "read_onnx"]
