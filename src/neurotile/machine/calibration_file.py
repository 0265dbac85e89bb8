"""The `.ntcal` file: a zip archive of NumPy arrays. docs/calibration.md describes its layout."""

import json
import zipfile
from collections.abc import Mapping

from neurotile._checks.arrays import Array
from neurotile._files.archive import own_archive, read_arrays, read_member, write_arrays
from neurotile._files.disk import StrPath, atomic, check_version
from neurotile.errors import FileError
from neurotile.machine.curve import MAX_POINTS
from neurotile.machine.description import FORMAT, Machine, format_for

REMEDY = "restore it from a copy, or calibrate again"
_HEADER = "calibration.json"
_SMALL = 1 << 20  # bytes: ample for the headers of all the arrays
_LONGEST_HEADER = _SMALL + 4 * 32 * MAX_POINTS  # bytes, with two curves

Arrays = Mapping[str, Array]


def write(path: StrPath, machine: Machine, arrays: Arrays) -> None:
    """Store the parts of a calibration."""
    header = {"format": format_for(machine), "machine": machine.to_dict()}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_HEADER, json.dumps(header))
        write_arrays(archive, arrays)


def read(path: StrPath) -> tuple[Machine, Arrays]:
    """Load the parts of a calibration. The archive's checksums guard them."""
    foreign = FileError(f"{path}: not a neurotile calibration; make one with `neurotile calibrate`")
    with own_archive(path, _HEADER, foreign, REMEDY) as archive:
        header = json.loads(read_member(archive, _HEADER, _LONGEST_HEADER))
        check_version(path, header["format"], FORMAT)
        machine = Machine.from_dict(header["machine"])
        return machine, read_arrays(archive, _most_bytes(machine))


def _most_bytes(machine: Machine) -> int:
    """More than the arrays of a machine can take, even at 8 bytes a value."""
    switch = (machine.switch.tracks + 2) * (machine.synapse.lines + 5)
    synapse = (2 << machine.synapse.gains.bits) + 5
    values = (machine.rows + 1) * machine.chip_columns * switch + machine.synapses * synapse
    return _SMALL + 8 * values
