"""The compiled solver. docs/simulator.md explains the method."""

from neurotile.sim.solver.engine import TileEngine as TileEngine
