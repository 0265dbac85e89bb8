"""Blocks as a user would write them."""

from dataclasses import dataclass

from neurotile.sim.blocks import Block, Port, Ports, parameter


@dataclass(frozen=True, kw_only=True)
class Cart(Block):
    mass: float = parameter(0.02, "kg")
    drag: float = parameter(0.1, "N·s/m", low=0)
    spring: float = parameter(0.0, "N/m", low=0)

    def ports(self):
        return Ports(
            inputs={"force": Port("N"), "load": Port("N", default=0)},
            states={"x": Port("m"), "v": Port("m/s")},
        )

    def derivative(self, t, x, u):
        force = u["force"] - u["load"] - self.drag * x["v"] - self.spring * x["x"]
        return {"x": x["v"], "v": force / self.actual("mass")}
