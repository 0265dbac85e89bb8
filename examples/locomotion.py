"""Neurons of the machine steer the swimming generator towards a heading. Draws locomotion.png."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

import neurotile as nt
from neurotile import library
from neurotile.sim.blocks import Block, MachineBlock, Port, Ports, System, parameter
from neurotile.sim.chips import Swimmer

SEGMENTS = 12
COMPASS, NORTH = 3.0, 2.0  # volts a radian, and volts straight ahead
LEFT, RIGHT = np.tile(np.eye(2), SEGMENTS)


@dataclass(frozen=True, kw_only=True)
class Body(Block):
    """It bends towards the side whose muscles work more, and turns as it bends."""

    muscle: float = parameter(0.03, "s")
    agility: float = parameter(8.0, "rad/(V·s)")

    def ports(self):
        return Ports(
            inputs={"effort": Port("V")}, states={"bend": Port("V"), "heading": Port("rad")}
        )

    def derivative(self, t, x, u):
        return {
            "bend": (u["effort"] - x["bend"]) / self.muscle,
            "heading": self.agility * x["bend"],
        }


def network():
    """A servo behind a filter. The head's wobble would otherwise pull the segments into step."""
    macro = nt.Macro()
    servo = macro.add("servo", library.motion_controller())
    macro.link(macro.input("course", 1), servo["target"], tau=23e-3)
    macro.link(macro.input("compass", 1), servo["position"], tau=23e-3)
    return macro


def swimming(device=None):
    system = System()
    system.add("body", Body())
    system.add("machine", MachineBlock(nt.compile(network()), device=device))
    system.add("cord", Swimmer(segments=SEGMENTS))
    system.wire("body.heading", "machine.compass", COMPASS, "V/rad", offset=NORTH)
    # The machine moves tonic current from one side to the other, which lengthens its bursts.
    system.wire("machine.servo.push", "cord.i_ext", 6e-9 * (LEFT - RIGHT), "A/V", offset=15e-9)
    system.wire("machine.servo.pull", "cord.i_ext", 6e-9 * (RIGHT - LEFT), "A/V")
    system.wire("cord.v", "body.effort", (LEFT - RIGHT) / SEGMENTS)
    return system


COURSE = [0.6, 0.6, 1.3, 1.3], np.array([0, 0.3, 0.3, -0.2])  # seconds and radians

if __name__ == "__main__":
    wanted = {"machine.course": (COURSE[0], NORTH + COMPASS * COURSE[1])}
    trace = swimming(nt.Device.typical()).simulate(wanted, 2.0, 2e-3)
    print(f"Asked for {COURSE[1][-1]} rad, it heads {trace['body.heading'][-1]:.2f} rad.")

    figure = Figure(figsize=(8, 6), layout="constrained")
    heading, drive, cord = figure.subplots(3, sharex=True)
    heading.plot(trace.t, np.interp(trace.t, *COURSE), "k--", trace.t, trace["body.heading"])
    heading.legend(["course", "heading"])
    heading.set(ylabel="angle (rad)")
    drive.plot(trace.t, trace["machine.servo.push"], trace.t, trace["machine.servo.pull"])
    drive.legend(["left", "right"])
    drive.set(ylabel="the machine's drive (V)")
    cord.pcolormesh(trace.t, range(1, SEGMENTS + 1), trace["cord.v"][:, ::2].T, cmap="Blues")
    cord.set(xlabel="time (s)", ylabel="left neuron of segment", ylim=(SEGMENTS + 0.5, 0.5))
    figure.savefig("locomotion.png")
