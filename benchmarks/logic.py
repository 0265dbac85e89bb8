"""The laws of the logic's cost, beside chips that they were not fitted to.

`--write` first measures the fitted chips again, and stores the laws in the package.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from neurotile._files.toml import write_toml
from neurotile.machine import GainCode, Machine, NeuronChip, SwitchChip, SynapseChip
from neurotile.process.cost import laws
from neurotile.process.cost.measure import chips_of, library_of, measure, measure_chip
from neurotile.process.kit import find_kit

OTHERS = [
    ("switch", Machine(1, 1, switch=SwitchChip(tracks=48, filters=20, tau_bits=6))),
    ("switch", chips_of(1, 11)),
    ("neuron", Machine(1, 1, neuron=NeuronChip(neurons=29, floor_bits=10))),
    ("synapse", Machine(1, 1, synapse=SynapseChip(lines=17, gains=GainCode.sum()))),
    ("synapse", chips_of(12, 13, mirrors=1, range_bits=2)),
    ("synapse", chips_of(10, 11, mirrors=2, range_bits=1)),
    ("synapse", chips_of(5, 9, mirrors=8, range_bits=3)),
    ("synapse", chips_of(3, 7, mirrors=1, range_bits=6)),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pdk", help="the folder that holds gf180mcuD; by default $PDK_ROOT")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    library = library_of(find_kit(options.pdk))
    if options.write:
        write_toml(Path(laws.__file__).with_name("logic.toml"), measure(library))
    errors = defaultdict(list)
    for kind, machine in OTHERS:
        for law, terms, value in measure_chip(library, machine, kind):
            errors[law].append(laws.price(law, terms) / value - 1)
    for law, each in errors.items():
        print(f"{law}: {min(each):+.1%} to {max(each):+.1%} in {len(each)} cases")
