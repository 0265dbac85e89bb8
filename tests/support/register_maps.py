"""The register maps that firmware is compiled against, as lines of text."""

from neurotile.fpga.core.registers import CoreRegister, CoreStatus
from neurotile.machine.bus_map import Reg


def register_maps():
    """Each register's address, each field's bits, and each named value of a field."""
    for register in Reg:
        yield f"controller {register.name} at {register.value:#04x}, {register.access}"
        for field in register.fields.values():
            name = f"controller {register.name}.{field.name}"
            yield f"{name} in {field.mask:#x}"
            yield from (f"{name}.{code.name} is {code.value}" for code in field.codes or ())
    yield from (f"core {register.name} at {register.value:#04x}" for register in CoreRegister)
    yield from (f"core STATUS.{flag.name} in {flag.value:#x}" for flag in CoreStatus)
