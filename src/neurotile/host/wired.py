"""The back end for a board controller at the end of a serial line, real or simulated."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from neurotile.errors import HostError, ParameterError
from neurotile.host.backend import Codes, Neurons, Schedule, Ticks, scan_skew
from neurotile.host.link import Link
from neurotile.host.program import Program, assemble, instruction, split
from neurotile.machine import Configuration, Machine
from neurotile.machine.board import fingerprint, page_of
from neurotile.machine.netlist import trace_nets
from neurotile.machine.protocol import (
    DISCHARGE,
    STORED_BITS,
    Command,
    Flag,
    Identity,
    Instruction,
    Target,
)
from neurotile.machine.registers import layout_of

_FETCH = 512  # readings in one reply; a damaged one is fetched again whole
_SLOWEST = 20  # times its nominal length that a program may take, as on a slow emulator


class WiredBackend:
    """Works the chips of `machine` through the protocol.

    For another target, such as an emulator, override `accept`, `pages`, `addresses` and
    `read_back`. Override `patch` where something can wire the pads.
    """

    def __init__(self, machine: Machine, link: Link) -> None:
        self.machine, self.link = machine, link
        self._pages: dict[int, bytes] = {}  # what is known to be live
        self._probes: Neurons | None = None  # what is known to be in the probe list
        self._greet()

    @property
    def rate(self) -> int:
        """Ticks in a second."""
        return self.identity.rate

    def accept(self, identity: Identity) -> None:
        """Refuse a board that cannot run this machine."""
        if (identity.target, identity.fingerprint) != (Target.CHIPS, fingerprint(self.machine)):
            raise HostError(
                f"the board, of {identity.neurons:,} neurons, was not built for "
                f"{self.machine!r}; compile the network for the board's machine"
            )

    def pages(self, config: Configuration) -> Mapping[int, bytes]:
        """The content of every page. A short circuit is refused before it reaches the chips."""
        trace_nets(config.settings(), config.symbols)
        chips = layout_of(self.machine).chips
        return {page_of(c): config.bits[c.offset : c.offset + c.size] for c in chips}

    def addresses(self, probes: Neurons) -> Neurons:
        """The board's number for each of the machine's neurons."""
        return probes

    def patch(self, config: Configuration) -> None:
        """Put the DAC channels and the reference on their pads. On a bench, a person does."""

    def configure(self, config: Configuration) -> None:
        """Load every page, latch, and discharge."""
        if config.symbols.channels > self.identity.channels:
            raise ParameterError(
                f"the configuration has {config.symbols.channels:,} input channels, but the board "
                f"has {self.identity.channels:,}; use fewer inputs"
            )
        pages = self.pages(config)
        self._greet()
        self._stage(pages)
        self._latch(pages)
        self.patch(config)
        self._run(Program(instruction(Instruction.CONTROL, [DISCHARGE]), 0, 0), readings=0)

    def update(self, config: Configuration) -> None:
        """Write the pages that differ, and latch."""
        self._stage(pages := self.pages(config))
        self._latch(pages)

    def read_back(self) -> bytes:
        """The live bitstream, shifted out of the chips."""
        chips = layout_of(self.machine).chips
        return b"".join(self.link.request(Command.READ, page_of(chip)) for chip in chips)

    def skew(self, probes: Neurons) -> Ticks:
        """How long after the start of a live scan each probe is read."""
        it = self.identity
        return scan_skew(self.addresses(probes), lead=it.lead, stride=it.stride, dwell=it.dwell)

    def play(self, schedule: Schedule) -> Codes:
        """Run a schedule in as many programs as the board's buffers need."""
        probes, identity = self.addresses(schedule.probes), self.identity
        if len(probes) > identity.samples:
            raise ParameterError(
                f"a scan of {len(probes):,} neurons overflows the board's buffer of "
                f"{identity.samples:,} readings; record fewer"
            )
        words = assemble(schedule)
        most_scans = identity.samples // max(1, len(probes))
        programs = list(split(words, most_words=identity.program, most_scans=most_scans))
        if schedule.live and len(programs) > 1:
            raise ParameterError(
                f"a live recording cannot pause, and this one needs {len(words):,} instructions "
                f"and {len(schedule.scans) * len(probes):,} readings where the board holds "
                f"{identity.program:,} and {identity.samples:,}; shorten it, or drop live=True"
            )
        pages = self.pages(schedule.latch[1]) if schedule.latch else self._pages
        self._stage(pages)
        if len(probes) and (self._probes is None or not np.array_equal(probes, self._probes)):
            self._store(Command.PROBES, probes)
            self._probes = probes
        parts = [self._run(each, each.scans * len(probes), schedule.live) for each in programs]
        self._pages = dict(pages)
        codes = np.frombuffer(b"".join(parts), "<u2").astype(np.uint16)
        return codes.reshape(len(schedule.scans), len(probes))

    def close(self) -> None:
        """Free the line."""
        self.link.transport.close()

    def _greet(self) -> None:
        """Stop whatever was going on, and assume nothing about the board."""
        self.identity = Identity.unpack(self.link.request(Command.HELLO))
        self.accept(self.identity)
        self._pages, self._probes = {}, None

    def _stage(self, pages: Mapping[int, bytes]) -> None:
        """Write what is not live already."""
        for page, content in pages.items():
            if self._pages.get(page) != content:
                self.link.request(Command.WRITE, page, content)

    def _latch(self, pages: Mapping[int, bytes]) -> None:
        self.link.request(Command.LATCH)
        self._pages = dict(pages)

    def _store(self, table: Command, words: NDArray[np.integer]) -> None:
        most = self.identity.payload // 4
        for first in range(0, len(words), most):
            self.link.request(table, first, words[first : first + most].astype("<u4").tobytes())

    def _run(self, program: Program, readings: int, live: bool = False) -> bytes:
        link = self.link
        self._store(Command.PROGRAM, program.words)
        link.request(Command.START, int(live))
        # Each instruction takes two cycles more, and each scan its walk along the multiplexer.
        it = self.identity
        scan = it.lead + it.stride * it.neurons
        held = program.scans * scan + readings * it.dwell + len(program.words) * it.stride
        seconds = (program.ticks + (0 if live else held)) / self.rate
        link.transport.sleep(seconds)
        pause, waited = link.timeout / 64, 0.0
        while (flags := (status := self._status()) >> STORED_BITS) & Flag.RUNNING:
            if waited > _SLOWEST * seconds + link.timeout:
                raise HostError(
                    f"a program of {seconds:g} s was still running {waited:g} s later; "
                    "reset the board"
                )
            link.transport.sleep(pause)
            pause, waited = 2 * pause, waited + pause
        for flag in (Flag.OVERFLOW, Flag.LATE):
            if flags & flag:
                raise HostError(f"{flag.meaning}; record fewer neurons, or less often")
        if (stored := status % (1 << STORED_BITS)) != readings:
            raise HostError(f"the board stored {stored} readings, not {readings}; reset it")
        data = b"".join(
            link.request(Command.FETCH, first | min(_FETCH, readings - first) << 16)
            for first in range(0, readings, _FETCH)
        )
        if len(data) != 2 * readings:
            raise HostError(f"the board sent {len(data)} bytes for {readings} readings; reset it")
        return data

    def _status(self) -> int:
        return int.from_bytes(self.link.request(Command.STATUS), "little")
