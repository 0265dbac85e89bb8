"""A fixed-point emulator of the analog fabric, its bit-exact model, and builds for FPGA boards."""

from typing import TYPE_CHECKING

from neurotile._lazy import lazy_exports

if TYPE_CHECKING:
    from neurotile.fpga.board import Board
    from neurotile.fpga.design import Emulator
    from neurotile.fpga.flow import build
    from neurotile.fpga.image import Image, make_image
    from neurotile.fpga.model import Model
    from neurotile.fpga.report import BuildReport
    from neurotile.fpga.toolchain import program

__all__ = ["Board", "BuildReport", "Emulator", "Image", "Model", "build", "make_image", "program"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    design=["Emulator"],
    image=["Image", "make_image"],
    model=["Model"],
    board=["Board"],
    flow=["build"],
    report=["BuildReport"],
    toolchain=["program"],
)
