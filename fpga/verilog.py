"""Verilog for designs that are mostly memory."""

import re

from amaranth.lib import wiring

from neurotile.hw import verilog

_ZEROS = re.compile(
    r"^  initial begin\n((?:    (\S+ ?)\[\d+\] = \d+'h0+;\n)+)  end\n", re.MULTILINE
)


def convert(component: wiring.Component, name: str) -> str:
    """As `hw.convert`, but each memory is cleared by a loop that only simulators see.

    Yosys takes minutes to read a line for each word, and no word is used before it is written.
    """

    def loop(match: re.Match[str]) -> str:
        count, words = f"word_{match.start()}", match[1].count("\n")
        return (
            f"`ifndef SYNTHESIS\n  integer {count};\n"
            f"  initial for ({count} = 0; {count} < {words}; {count} = {count} + 1)\n"
            f"    {match[2]}[{count}] = 0;\n`endif\n"
        )

    return _ZEROS.sub(loop, verilog.convert(component, name))
