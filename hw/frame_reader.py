"""What cocotb's two serial ports share: bytes come in, and frames go out."""

from cocotb.triggers import Event, First

from neurotile.hw.sim_time import timer
from neurotile.machine.protocol import END


class FrameReader:
    """Keeps the bytes that a serial line has brought, and gives them out a frame at a time."""

    def __init__(self) -> None:
        self._received = bytearray()
        self._ended = Event()

    async def read(self, timeout: float) -> bytes:
        """The bytes up to the end of the next frame.

        Parameters
        ----------
        timeout
            Seconds of silence after which it returns whatever has come.
        """
        seen = -1
        while END not in self._received and seen < (seen := len(self._received)):
            self._ended.clear()
            await First(self._ended.wait(), timer(timeout))
            self._collect()
        count = self._received.find(END) + 1 or len(self._received)
        data, self._received = bytes(self._received[:count]), self._received[count:]
        return data

    def _receive(self, data: bytes) -> None:
        self._received += data
        if END in data:
            self._ended.set()

    def _collect(self) -> None:
        """Receive what has been heard, for a line that does not do so byte by byte."""
