"""Milliseconds from a changed gain to the new picture on the live page, in headless Chromium.

The peer is what a user would do without the page: `neurotile run` on the changed network. The
files that the page saves are run too, and compared with its trace.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import hardware, one_core_libraries, timed

one_core_libraries()
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np

import neurotile as nt
from neurotile.library import workloads
from support.browser import chromium, find, show, workbench

# Ends with the frame after the one in which the new trace and plan are painted.
CHANGE = """async (value) => {
  const [box, began] = [document.querySelector("#settings input"), performance.now()];
  box.value = value;
  box.dispatchEvent(new Event("change"));
  do await new Promise(requestAnimationFrame);
  while (document.body.ariaBusy === "true");
  await new Promise(requestAnimationFrame);
  if (message.textContent) throw new Error(message.textContent);
  return performance.now() - began;
}"""
CASES = [
    ("columns800", 0.2, "ideal"),
    ("columns800", 0.2, "typical"),
    ("ring800", 0.2, "ideal"),
    ("reservoir800", 0.2, "ideal"),
    ("direct800", 0.2, "ideal"),
    ("columns800", 0.5, "ideal"),
    ("columns800", 1.0, "ideal"),
]


def measure(tab, folder: Path, name: str, duration: float, device: str) -> str:
    net = getattr(workloads, name)()
    net.save(folder / "net.toml")
    inputs = workloads.stimulus(net, duration, rate=1e3)
    times = next(iter(inputs.values()))[0]
    nt.Trace(times, {key: volts for key, (_, volts) in inputs.items()}).save(folder / "x.csv")
    flags = ["--input", "x.csv", "--duration", str(duration), "--device", device]
    with workbench(folder, "net.toml", *flags) as address:
        show(tab, address)
        find(tab, f"{net.connections[0].target.name}[5]")
        tab.wait_for_selector("#settings input")
        taken = [tab.evaluate(CHANGE, k / 32) for k in (*range(-7, 8), 0, 1, 2, 3, 4)]
        for what in ("bits", "network", "trace"):
            tab.select_option("#files select", what)
            tab.click("#files button")
            tab.wait_for_selector("body[aria-busy=false]")

    def gap(source: str) -> float:
        run = [sys.executable, "-m", "neurotile", "run", source, *flags, "--out", "again.npz"]
        subprocess.run(run, cwd=folder, check=True, capture_output=True)
        again, shown = (nt.Trace.load(folder / each) for each in ("again.npz", "trace.csv"))
        return 1e3 * max(np.abs(again[key] - shown[key]).max() for key in shown)

    peer, of_network = timed(lambda: gap("tuned.toml"))
    figures = np.median(taken), max(taken), 1e3 * peer, gap("tuned.ntc"), of_network
    return "{:8.0f}{:8.0f}{:8.0f}{:10.3f}{:12.3f}".format(*figures)


def main() -> None:
    print(hardware())
    print(f"{'ms':32}{'median':>8}{'worst':>8}{'run':>8}{'bits, mV':>10}{'network, mV':>12}")
    with chromium(offline=False) as browser:
        for name, duration, device in CASES:
            with tempfile.TemporaryDirectory() as folder:
                row = measure(browser.new_page(), Path(folder), name, duration, device)
            print(f"{f'{name}, {duration:g} s, {device}':32}{row}", flush=True)


if __name__ == "__main__":
    main()
