"""Runs an exported netlist in ngspice, and reads it back as a trace."""

from neurotile.machine import Configuration
from neurotile.process.ngspice import run_transient, trace_of
from neurotile.sim import Device, Trace
from neurotile.sim.spice import spice_netlist
from neurotile.sim.stimulus import Inputs


def run_ngspice(
    config: Configuration,
    inputs: Inputs | None = None,
    duration: float = 0.1,
    sample: float = 1e-3,
    *,
    device: Device | None = None,
    seed: int = 0,
) -> Trace:
    """As `simulate`, but solved by ngspice from the behavioural netlist.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Volts for each input, by name, as for `simulate`.
    duration, sample
        The length of the run and the time between samples, in seconds.
    device, seed
        The set of chips, ideal by default. The device's `Noise` and `Converters` are left out.

    Returns
    -------
    Trace
        The times `t` in seconds, and volts `(samples, size)` for each population.
    """
    text = spice_netlist(config, inputs, duration, sample, device=device, seed=seed)
    return trace_of(run_transient(text, duration), config.symbols, duration, sample)
