from .cells import Cells as Cells
from .characterisation import characterise as characterise
from .netlist import run_transistors as run_transistors
from .netlist import transistor_netlist as transistor_netlist
