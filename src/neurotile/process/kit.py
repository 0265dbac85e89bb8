"""The GF180MCU kit: where it is, and the lines of a deck that load its models."""

import os
from pathlib import Path

from neurotile._files.disk import StrPath
from neurotile.errors import FileError

CORNERS = ("typical", "ff", "ss", "fs", "sf")
"""In `fs` and `sf` only the transistors move. In `ff` and `ss`, resistors and capacitors do too."""
MODELS = Path("libs.tech", "ngspice")
MODEL_FILES = ("design.ngspice", "sm141064.ngspice")

VARIANT = "gf180mcuD"
_REMEDY = f"give --pdk DIR or set PDK_ROOT to the folder that holds {VARIANT}"


def find_kit(pdk: StrPath | None = None) -> Path:
    """The folder `gf180mcuD`, within `pdk` or else `$PDK_ROOT`. `pdk` may be that folder itself."""
    if not (root := pdk or os.environ.get("PDK_ROOT")):
        raise FileError(f"the GF180MCU kit is needed, and PDK_ROOT is not set; {_REMEDY}")
    root = Path(root).expanduser()
    kit = root if root.name == VARIANT else root / VARIANT
    for name in MODEL_FILES:
        if not (kit / MODELS / name).is_file():
            raise FileError(
                f"{root}: no GF180MCU kit here, for lack of {kit / MODELS / name}; {_REMEDY}"
            )
    return kit.absolute()


def model_cards(kit: Path, corner: str, celsius: float, seed: int | None = None) -> list[str]:
    """The cards that load the models. A `seed` turns the transistors' mismatch on.

    ngspice reads only plain paths, so `kit` must have no spaces, quotes or other marks.
    """
    switches, models = ((kit / MODELS / name).as_posix() for name in MODEL_FILES)
    passive = corner if corner in ("ff", "ss") else "typical"
    sections = corner, f"res_{passive}", f"mimcap_{passive}", "cap_mim"
    return [
        *([] if seed is None else [f".option seed={seed % (2**31 - 1) + 1}"]),
        f".include {switches}",
        f".param sw_stat_global=0 sw_stat_mismatch={int(seed is not None)}",
        *(f".lib {models} {section}" for section in sections),
        f".temp {celsius:g}",
    ]
