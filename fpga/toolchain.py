"""Finds and runs Yosys, nextpnr, the bitstream packers and the programmer."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from neurotile._files.disk import StrPath
from neurotile._runtime.lazy import how_to_install
from neurotile._runtime.scratch import run
from neurotile.errors import FileError, ToolError
from neurotile.fpga.board import Board, as_board

PROGRAMMER = "openFPGALoader"


def find_tool(name: str) -> str:
    """The program that Amaranth's variable for `name` gives, or YoWASP's, or the system's."""
    variable = name.upper().replace("-", "_")
    if chosen := os.environ.get(variable):
        if found := shutil.which(chosen):
            return str(Path(found).absolute())
        raise ToolError(f"{variable} is {chosen!r}, which is not a program; correct it or unset it")
    # Our own environment's scripts count even if it has not been activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    if found := shutil.which(f"yowasp-{name}", path=path) or shutil.which(name, path=path):
        return str(Path(found).absolute())
    if name == PROGRAMMER:
        remedy = "install it with your package manager"
    else:
        remedy = how_to_install("fpga")
    raise ToolError(f"{name} is not installed; {remedy}, or set {variable} to its path")


def run_tool(name: str, arguments: Sequence[str], folder: StrPath) -> str:
    """What a tool prints when run in `folder`. YoWASP's sandbox needs paths relative to that."""
    try:
        done = run([find_tool(name), *arguments], cwd=folder, stderr=subprocess.STDOUT)
    except OSError as error:
        raise ToolError(f"{name} cannot be started: {error}; install it again") from None
    if done.returncode:
        lines = done.stdout.strip().splitlines()
        said = [line for line in lines if "error" in line.lower()] or lines
        raise ToolError("\n".join([f"{name} failed with status {done.returncode}:", *said[-8:]]))
    return done.stdout


def program(bitstream: StrPath, board: Board | StrPath, *, flash: bool = False) -> None:
    """Load a bitstream into a board, through openFPGALoader.

    Parameters
    ----------
    bitstream
        The file that `build` wrote.
    board
        A `Board`, its TOML file, or the name of one.
    flash
        Whether to write the board's flash, from which it then starts at every power-up. Otherwise
        the bitstream lasts until the power goes, except on an iCE40, which is always loaded
        through its flash.
    """
    board = as_board(board)
    if not (path := Path(bitstream).absolute()).is_file():
        raise FileError(f"{bitstream}: there is no such bitstream; run `neurotile build` first")
    find_tool(PROGRAMMER)
    try:
        options = ["--board", board.programmer, *["--write-flash"] * flash]
        run_tool(PROGRAMMER, [*options, str(path)], path.parent)
    except ToolError as error:
        raise ToolError(f"{error}\ncheck that the {board.title} is plugged in") from None
