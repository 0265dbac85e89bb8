"""Sounds as strings: for each frame of a cochlea's output, the machine's winning prototype."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import whole
from neurotile._display.progress import Progress, reporting
from neurotile.errors import ParameterError
from neurotile.host import connect
from neurotile.models._estimators import generator, k_means, own_errors
from neurotile.models.onchip.layers import TAU, TOP, Layers, winners
from neurotile.models.onchip.rows import as_rows
from neurotile.sim import Cochlea, Device, Sound

_FRAME = 4 * TAU
_COCHLEA = Cochlea(high=3600, smoothing=_FRAME / 2, sample=_FRAME)
_FIRST_SYMBOL = 0x100  # a run of plain letters
_WHITENING = 0.4  # 0.5 would be complete
_BATCH = 2000  # frames between reports of progress


class Transcriber:
    """Turns sounds into strings, by a `configuration` in which the nearest prototype spectrum wins.

    Parameters
    ----------
    recordings
        The volts `(frame, band)` of each sound to learn from, as `hear` gives them.
    symbols
        How many prototypes k-means finds in them.
    random_state
        A seed or a generator, for k-means.
    """

    def __init__(
        self, recordings: Iterable[Any], *, symbols: int = 56, random_state: Any = 0
    ) -> None:
        frames, count = np.vstack(_checked(recordings)), whole("symbols", symbols, 2, 256)
        if len(frames) < count:
            raise ParameterError(
                f"{count} symbols need as many frames, but the recordings hold {len(frames)}; "
                "give more sound, or ask for fewer symbols"
            )
        seed = int(generator(random_state).integers(2**31))
        # Loudness would swamp the shape of a spectrum, so distances are nearly whitened.
        centre = frames.mean(axis=0)
        variances, axes = np.linalg.eigh((frames - centre).T @ (frames - centre) / len(frames))
        metric = axes * (variances + 1e-4) ** -_WHITENING
        prototypes = k_means((frames - centre) @ metric, count, seed).cluster_centers_
        # Less a term that all share, a squared distance is linear in the frame.
        self._weights = prototypes @ metric.T
        self._bias = -np.square(prototypes).sum(axis=1) / 2 - self._weights @ centre
        best = (frames @ self._weights.T + self._bias).max(axis=1)
        scale = 0.9 * TOP / max(float(np.ptp(best)), 1e-9)
        bias = scale * (self._bias - best.min()) + 0.1 * TOP
        layers = Layers(frames, "score", scale * self._weights, bias)
        layers.compete("score")
        self._encoder, self.configuration = layers.encoder, layers.compile()

    @staticmethod
    def hear(sound: Sound) -> Floats:
        """The cochlea's volts `(frame, band)`, every 20 ms.

        Parameters
        ----------
        sound
            A recording.
        """
        return _COCHLEA(sound)[1]

    def reference(self, recordings: Iterable[Any]) -> list[str]:
        """A string for each recording, from its frames' nearest prototypes in exact arithmetic.

        Parameters
        ----------
        recordings
            The volts `(frame, band)` of each, from `hear`.
        """
        recordings = _checked(recordings, self._weights.shape[1])
        scores = np.vstack(recordings) @ self._weights.T + self._bias
        return _spell(scores.argmax(axis=1), recordings)

    def transcribe(
        self,
        recordings: Iterable[Any],
        *,
        device: Device | None = None,
        seed: int = 0,
        progress: Progress = None,
    ) -> list[str]:
        """A string for each recording, from the prototypes that win on the simulated machine.

        Parameters
        ----------
        recordings
            The volts `(frame, band)` of each, from `hear`.
        device, seed
            The flaws of the simulated chips (none by default), and the number that names one set of
            them.
        progress
            Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
            default a terminal shows a bar.
        """
        recordings = _checked(recordings, self._weights.shape[1])
        frames, found = np.vstack(recordings), []
        with (
            connect(self.configuration, device=device, seed=seed) as driver,
            reporting("Listening", progress) as report,
        ):
            for start in range(0, len(frames), _BATCH):
                found.append(winners(driver, self._encoder(frames[start : start + _BATCH]), _FRAME))
                report(min((start + _BATCH) / len(frames), 1))
        return _spell(np.concatenate(found), recordings)


def _checked(recordings: Iterable[Any], bands: int | None = None) -> list[Floats]:
    """Each recording as frames, all of so many `bands` or else of as many as the first."""
    given = list(recordings) if np.iterable(recordings) else []
    with own_errors():
        if not given or any(np.ndim(each) != 2 for each in given):
            raise ParameterError(
                "give a list of recordings, each as frames (frame, band) from Transcriber.hear"
            )
    return [as_rows(each, bands or np.shape(given[0])[1]) for each in given]


def _spell(symbols: Ints, recordings: list[Floats]) -> list[str]:
    parts = np.split(symbols + _FIRST_SYMBOL, np.cumsum([len(each) for each in recordings])[:-1])
    return ["".join(map(chr, part)) for part in parts]
