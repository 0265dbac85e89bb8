"""What the host and the machine have to do for some rows of an imported model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Counts for some rows, on a machine that has run the model before."""

    passes: int
    """How many sets of weights the machine holds in turn."""
    tiles_rewritten: int
    """How often a tile gets other weights."""
    settlings: int
    """How often the host sets the DACs, waits and reads."""
    dac_conversions: int
    """Voltages that the host sets."""
    adc_conversions: int
    """Voltages that it reads."""
