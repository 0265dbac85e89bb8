"""Frame times of the viewer at 10,000 neurons, in headless Chromium without a GPU.

Each frame gets one input event. An idle page gives the display's own pace, for comparison.
"""

import sys
import tempfile
import warnings
from pathlib import Path

from common import hardware, one_core_libraries, timed

one_core_libraries()
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np

import neurotile as nt
from neurotile import plot
from neurotile.library.workloads import grid, stimulus
from support.browser import chromium, show

FRAMES = """async (gesture) => {
  const [plan, time] = ["plan", "time"].map((id) => document.getElementById(id));
  const wheel = (deltaY) =>
    plan.dispatchEvent(new WheelEvent("wheel", { deltaY, clientX: 480, clientY: 380 }));
  const act = {
    idle() {},
    zoom: (k) => wheel(k < 60 ? -30 : 30),
    pan(k) {
      const key = ["ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"][(k >> 2) % 4];
      plan.dispatchEvent(new KeyboardEvent("keydown", { key }));
    },
    scrub(k) {
      time.value = k;
      time.dispatchEvent(new Event("input"));
    },
  }[gesture];
  const times = [];
  for (let k = 0; k <= 120; k++) {
    act(k);
    await new Promise(requestAnimationFrame);
    times.push(performance.now());
  }
  return times;
}"""
# The longest frame after a gesture, in which a crowded view is drawn sharp again.
REST = """async () => {
  let [last, longest] = [performance.now(), 0];
  for (let k = 0; k < 20; k++) {
    await new Promise(requestAnimationFrame);
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }
  return longest;
}"""


def measure(tab, where: str, *gestures: str) -> None:
    for gesture in gestures:
        tab.evaluate(REST)
        frames = np.diff(tab.evaluate(FRAMES, gesture))
        figures = [*np.percentile(frames, [50, 95, 100]), tab.evaluate(REST)]
        print(f"{gesture + ', ' + where:28}" + "".join(f"{each:9.1f}" for each in figures))


def main() -> None:
    warnings.simplefilter("ignore", nt.NeurotileWarning)  # a few neurons clip
    net = grid(100)
    config = nt.compile(net)
    trace = nt.simulate(config, stimulus(net, 0.15), 0.15, progress=lambda _: None)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path, tab = Path(folder) / "grid.html", browser.new_page()
        writing, _ = timed(lambda: plot.view(config, trace).save(path))
        opening, _ = timed(lambda: show(tab, path))
        print(hardware(), config.machine, sep="\n")
        size = path.stat().st_size / 1e6
        print(f"{size:.1f} MB, written in {writing:.2f} s, opened in {opening:.2f} s")
        print(f"{'ms a frame':28}{'median':>9}{'95%':>9}{'worst':>9}{'at rest':>9}")
        measure(tab, "whole machine", "idle", "pan", "scrub", "zoom")
        tab.fill("#find", "sheet[5050]")
        tab.press("#find", "Enter")
        measure(tab, "a neuron selected", "pan", "scrub")


if __name__ == "__main__":
    main()
