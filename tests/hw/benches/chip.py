"""Random orders on one chip's pins, beside a naive model of it."""

import random

from cocotb.triggers import Timer

from neurotile.machine.registers import layout_of
from support.benches import bounded_test, subject, unknown_outputs

SHIFT, COMMIT, CAPTURE, LATCH, DISCARD = 0, 1, 2, 4, 5
MACHINE, KIND = subject()
REGISTER = layout_of(MACHINE).registers[KIND]


async def pulse(pin):
    for level in (0, 1, 0):
        pin.value = level
        await Timer(1, "us")


async def power_on(dut):
    for name in ("ck", "op", "select", "din", "mux_ck", "mux_phi2", "mux_restart", "ori"):
        if hasattr(dut, name):
            getattr(dut, name).value = 0
    await pulse(dut.power_on)
    assert unknown_outputs(dut) == []


def check_analog_pins(dut, live):
    bits = int.from_bytes(bytes(live), "little")
    if KIND != "synapse":
        for field in REGISTER.fields:
            if field.bits:
                expected = bits >> field.offset & (1 << field.bits) - 1
                assert int(getattr(dut, field.name).value) == expected, field.name
        return
    # Add up the current as the analog synapse would, and compare it with the gain table.
    gains, switches = MACHINE.synapse.gains, str(dut.switches.value)[::-1]
    width, size = gains.bits + 1, REGISTER.fields[0].bits
    for start in range(0, size, width):
        mine = "".join(switches[k : k + width] for k in range(start, len(switches), size))
        closed = (bit == "1" for bit in mine)
        current = sum([gain * next(closed) for gain in gains.mirrors]) if gains.mirrors else 1
        current *= sum([gain * next(closed) for gain in gains.ranges])
        current *= next(closed) - next(closed)
        assert abs(current - gains.decode(bits >> start & (1 << width) - 1)) < 1e-12


@bounded_test()
async def random_orders(dut):
    await power_on(dut)
    shadow, live, whole = [0] * REGISTER.size, [0] * REGISTER.size, False
    load = [SHIFT] * REGISTER.size + [COMMIT]
    changes = 0
    for turn in range(40):
        stray = random.choices([SHIFT, COMMIT, CAPTURE, LATCH, DISCARD], k=random.randrange(3))
        orders = [(op, 1) for op in load[: random.choice([0, 3, len(load)])]]
        if turn < 3:
            orders, stray = [(op, 1) for op in load], [[], [DISCARD], [SHIFT]][turn]
        orders += [(op, turn < 3 or random.getrandbits(1)) for op in [*stray, LATCH]]
        for k, (op, selected) in enumerate(orders):
            dut.op.value, dut.select.value = op, selected
            dut.din.value = byte = random.getrandbits(8)
            await pulse(dut.ck)
            if op == LATCH and whole:
                changes += live != shadow
                live = shadow
            if op == SHIFT and selected:
                shadow = [*shadow[1:], byte]
            if op == CAPTURE and selected:
                shadow = live
            if selected or op in (LATCH, DISCARD):
                whole = op == COMMIT
            assert dut.dout.value == (shadow[0] if selected else byte)
            if k == 0 or k >= len(orders) - 3:
                check_analog_pins(dut, live)
    assert changes > 3
    await power_on(dut)
    check_analog_pins(dut, [0])


@bounded_test(skip=KIND != "neuron")
async def the_token_visits_each_neuron(dut):
    await power_on(dut)
    count, place = MACHINE.neuron.neurons, None
    for _ in range(400):
        dut.mux_restart.value = restart = random.random() < 0.03
        dut.ori.value = enters = (restart or place is None) and random.random() < 0.5
        dut.mux_phi2.value = closed = random.getrandbits(1)
        await Timer(1, "us")
        assert dut.oro.value == (place == count - 1 and not restart)
        await pulse(dut.mux_ck)
        place = 0 if enters else None if restart or place in (None, count - 1) else place + 1
        assert dut.om.value == (1 << place if closed and place is not None else 0)
