"""Two talkers, heard by two microphones, are parted by ICA on mismatched chips.

It reads the spoken digits in $NEUROTILE_DATA/fsdd, or else makes up two voices. It writes the
mixtures and the results as WAV files. It then learns again through the control logic's Verilog.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import OnlineICA
from neurotile.sim import Sound

SEED, RATE, SAMPLES, STEPS, BATCH = 0, 8000, 24_000, 100, 24
FOLDER = Path(os.environ.get("NEUROTILE_DATA", ""), "fsdd")
CHIPS = {"device": nt.Device.typical(), "seed": SEED}
rng, t = np.random.default_rng(SEED), np.arange(SAMPLES) / RATE


def talker(name, pitch, pace):
    if FOLDER.exists():
        words = [Sound.load(FOLDER / f"{k}_{name}_0.wav").samples for k in rng.permutation(10)]
        return np.resize(np.concatenate(words), SAMPLES)
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.1 * np.sin(2 * np.pi * 0.7 * t))) / RATE
    return np.sin(np.pi * pace * t) ** 4 * sum(np.sin(k * phase) / k for k in range(1, 12))


def clarity(outputs, voices):
    """The decibels by which each output's stronger voice exceeds all else in it, on average."""
    parts = voices[:, :, None] * np.linalg.lstsq(voices, outputs, rcond=None)[0]
    rest = outputs[:, None] - parts
    return np.mean(10 * np.log10(parts.var(axis=0) / rest.var(axis=0)).max(axis=0))


def separate(rows, **backend):
    """Learn on samples at random, and then play some rows."""
    ica, history = OnlineICA(0.1, meta_rate=0), []
    with SignedLayer(
        np.eye(2), inputs=np.abs(mixed).max(), outputs=20, **CHIPS, **backend
    ) as layer:
        for x in rng.choice(mixed, (STEPS, BATCH)):
            layer.write(ica.partial_fit(x, outputs=layer(x)).components_)
            history.append(ica.components_)
        layer.write(np.mean(history[-STEPS // 3 :], axis=0))  # which evens out the last steps
        return layer(mixed[rows])


voices = np.column_stack([talker("jackson", 110, 2.3), talker("theo", 190, 3.1)])
voices /= voices.std(axis=0)
mixed = voices @ [[0.8, 0.55], [0.6, 0.8]]
parted, few = separate(slice(None)), slice(None, None, 97)
scores = {
    "behavioural": clarity(parted, voices) - clarity(mixed, voices),
    "RTL": clarity(separate(few, backend="rtl"), voices[few]) - clarity(mixed, voices),
}
for name, gain in scores.items():
    print(f"{name}: each voice is {gain:.1f} dB clearer")

figure, panels = plt.subplots(3, 2, sharex=True, figsize=(9, 4.5), layout="constrained")
for row, (name, pair) in zip(
    panels, {"voice": voices, "mixture": mixed, "output": parted}.items(), strict=True
):
    for k, (axes, samples) in enumerate(zip(row, pair.T, strict=True)):
        Sound(0.9 * samples / np.abs(samples).max(), RATE).save(f"{name}_{k}.wav")
        axes.plot(t, samples, linewidth=0.4)
        axes.set(ylabel=f"{name} {k}", yticks=[])
figure.suptitle(f"Two talkers, {scores['behavioural']:.0f} dB clearer on mismatched chips")
figure.supxlabel("time (s)", fontsize="medium")
figure.savefig("talkers.png")
