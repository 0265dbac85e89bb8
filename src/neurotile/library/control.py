"""Motion control: a servo with a pair of opposed outputs for each axis."""

from neurotile._checks.scalars import finite, positive
from neurotile.network import Macro


def motion_controller(
    axes: int = 1,
    *,
    gain: float = 2.0,
    damping: float = 0.0,
    integral: float = 0.0,
    tau: float = 23e-3,
    integral_tau: float = 0.5,
) -> Macro:
    """A PID servo, whose opposed outputs `push` and `pull` drive `position` to `target`.

    The effort is `push - pull`.

    Parameters
    ----------
    axes
        How many independent axes.
    gain
        The proportional gain, on the error `target - position`.
    damping
        The gain on the position's change over about the last `tau`, which is subtracted.
    integral
        The integral gain: the effort grows by this times the error in each `integral_tau`, and
        twice as fast while it unwinds. It cancels a steady load.
    tau, integral_tau
        Seconds: the time constants of the damping and of the integral.
    """
    gain, damping = finite("gain", gain, 0), finite("damping", damping, 0)
    macro = Macro()
    target, position = macro.input("target", axes), macro.input("position", axes)
    signs = {"push": 1, "pull": -1}
    for name, sign in signs.items():
        muscle = macro.output(macro.population(name, axes))
        macro.link(target, muscle, sign * gain)
        macro.link(position, muscle, -sign * (gain + damping))
        if damping:  # without it, the port is free to take a filtered link
            macro.link(position, muscle, sign * damping, tau=positive("tau", tau))
    if finite("integral", integral, 0):
        for name, sign in signs.items():
            store = macro.population(f"{name}_store", axes)
            macro.link(store, store, tau=positive("integral_tau", integral_tau))
            macro.link(target, store, sign * integral)
            macro.link(position, store, -sign * integral)
            for muscle_name, muscle_sign in signs.items():
                macro.link(store, muscle_name, sign * muscle_sign, tau=integral_tau)
    return macro
