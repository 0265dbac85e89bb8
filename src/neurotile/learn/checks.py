"""Checks of the arguments that calibration and every kind of training share."""

from neurotile._checks import instance
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.machine import Machine
from neurotile.network import Network


def require_driver(value: object) -> Driver:
    """Return `value`, or refuse what is not a driver."""
    if not isinstance(value, Driver):
        raise ParameterError(
            f"expected a Driver, not a {type(value).__name__}; get one from neurotile.host.connect"
        )
    return value


def require_network(value: object) -> Network:
    """Return `value`, or refuse what is not a network with something to train."""
    if not isinstance(value, Network):
        raise ParameterError(
            f"expected a Network, not a {type(value).__name__}; "
            "give the network itself, or the `network` of a Training"
        )
    if not value.populations:
        raise ParameterError("the network has no neurons; add some with population(name, size)")
    return value


def chips_of(machine: object) -> Machine:
    """`machine`, or for `None` one of the default chips."""
    return Machine(1, 1) if machine is None else instance("machine", machine, Machine)
