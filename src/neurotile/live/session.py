"""What the live page asks of the workbench, and the answers, as JSON."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from neurotile._checks.scalars import instance
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.live import saving
from neurotile.live.designs import Routed
from neurotile.live.generators import SHAPES
from neurotile.live.workbench import Workbench
from neurotile.machine import Machine
from neurotile.plot.viewer.page import contents, page_of, recompile_command


class StaleError(ParameterError):
    """A page asks about a setup that another page has since changed."""


class Session:
    """A workbench opened on the file `source`, which saves into `folder`.

    `stimulus` holds the flags that gave it its inputs, and `backend` names what runs it.
    """

    def __init__(
        self, bench: Workbench, source: Path, stimulus: list[str], backend: str, folder: Path
    ) -> None:
        self.bench, self._source, self._backend, self._folder = bench, source, backend, folder
        # The files that hold some work, by that work. Setups share what a change leaves alone.
        self._networks = [(getattr(bench.setup.design, "network", None), source)]
        self._stimuli = [(bench.setup.generators, stimulus)]

    def page(self) -> str:
        """The HTML of the page."""
        folder = files(__package__)
        return page_of(
            self.state(),
            policy="connect-src 'self'",
            panel=(folder / "live.html").read_text("utf-8"),
            style=(folder / "live.css").read_text("utf-8"),
            script=(folder / "live.js").read_text("utf-8"),
        ).html

    def state(self) -> dict[str, Any]:
        """All that the page shows."""
        bench, setup = self.bench, self.bench.setup
        design, title = setup.design, self._source.name.encode(errors="replace").decode()
        live = {
            "revision": bench.revision,
            "undo": setup.label if bench.earlier else None,
            "redo": bench.later[-1].label if bench.later else None,
            "warnings": bench.warnings,
            "backend": self._backend,
            "devices": bench.devices,
            "device": setup.device,
            "seed": setup.seed,
            "network": isinstance(design, Routed),
            "shapes": SHAPES,
            "files": {what: saving.SUFFIXES[what] for what in saving.offered(bench)},
        }
        return contents(design.config, bench.trace, bench.inputs(), design.pins, title) | {
            "live": live
        }

    def change(self, body: object) -> dict[str, Any]:
        """Make the change that `body` describes, and return the new state."""
        fields = self._current(body)
        self.bench.change(fields.pop("kind", None), fields)
        return self.state()

    def save(self, body: object) -> dict[str, str]:
        """Write the file that `body` describes, and say how to use it."""
        fields = {"replace": False, "hold": False} | self._current(body)
        what, *others = map(fields.get, ("what", "name", "replace", "hold"))
        path = Path(saving.save(self.bench, self._folder, what, *others).name)
        return {"message": f"Wrote {path} in {self._folder}. {self._use_of(str(what), path)}"}

    def _current(self, body: object) -> dict[str, Any]:
        fields = dict(instance("a request", body, dict))
        if fields.pop("revision", self.bench.revision) != self.bench.revision:
            raise StaleError("another tab has changed the workbench; look again, and repeat this")
        return fields

    def _is_at(self, path: Path, names: Sequence[StrPath]) -> bool:
        return any((self._folder / k).resolve() == (self._folder / path).resolve() for k in names)

    def _use_of(self, what: str, path: Path) -> str:
        setup = self.bench.setup
        network = getattr(setup.design, "network", None)
        # A file that was replaced no longer holds what it did.
        self._networks = [each for each in self._networks if not self._is_at(path, [each[1]])]
        self._stimuli = [each for each in self._stimuli if not self._is_at(path, each[1][1:2])]
        if what == "network":
            self._networks.append((network, path))
        if what == "inputs":
            self._stimuli.append((setup.generators, ["--input", str(path)]))
        if what == "constraints":
            saved = [file for each, file in self._networks if each is network]
            unsaved = "" if saved else "The network has changed, so save it too. "
            source = saved[-1] if saved else Path("NET.toml")
            return f"{unsaved}To compile with it:\n{recompile_command(source, str(path))}"
        if what not in ("bits", "network"):
            return ""
        flags = [flags for each, flags in self._stimuli if each == setup.generators]
        notes = [] if flags else ["The inputs have changed, so save them too."]
        plain = replace(setup.design.config.machine, rows=1, columns=1) == Machine(1, 1)
        if what == "network" and not (plain and setup.device == "ideal"):
            notes.append("`run` compiles it for its own machine, so only the bits repeat this run.")
        stimulus = flags[-1] if flags else ["--input", "INPUTS.csv"]
        command = saving.run_command(self.bench, str(path), stimulus)
        return " ".join([*notes, f"To run it:\n{command}"])
