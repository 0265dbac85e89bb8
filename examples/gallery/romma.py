"""ROMMA learns handwritten digits from its mistakes (Li and Long, 1999).

Ten neurons score each image. Their readings decide what is a mistake, and the host corrects it.
If $NEUROTILE_DATA holds MNIST, the paper's kernel experiment is repeated in software.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import ROMMA

SEED, EPOCHS = 0, 3

images, labels = load_digits(return_X_y=True)
images = images[:, images.std(axis=0) > 0] / 16
train, test, taught, wanted = train_test_split(images, labels, train_size=1200, random_state=SEED)


def on_chips(device):
    """The share of test images that are wrong, and the mistakes so far at each training image."""
    model, mistakes = ROMMA(), [0]
    first = np.eye(1, 62, 61).repeat(10, axis=0)  # only the constant counts

    def read(x):
        return layer(np.column_stack([x, np.ones(len(x))]))

    with SignedLayer(first, inputs=(0, 1), outputs=4, device=device, seed=SEED) as layer:
        for k in np.tile(range(len(train)), EPOCHS):
            model.partial_fit(train[[k]], taught[[k]], range(10), scores=read(train[[k]]))
            if model.mistakes_ > mistakes[-1]:
                weights = np.column_stack([model.coef_, model.intercept_])
                layer.write(weights / np.linalg.norm(weights, axis=1, keepdims=True))
            mistakes.append(model.mistakes_)
        return np.mean(read(test).argmax(axis=1) != wanted), mistakes


def in_software():
    model, batches = ROMMA(), np.tile(range(len(train)), EPOCHS).reshape(-1, 20)
    mistakes = [model.partial_fit(train[k], taught[k], range(10)).mistakes_ for k in batches]
    return 1 - model.score(test, wanted), [0, *mistakes]


runs = {
    "reference": in_software(),
    "ideal chips": on_chips(nt.Device.ideal()),
    "typical chips": on_chips(nt.Device.typical()),
}
scores = {name: error for name, (error, _) in runs.items()}

figure, axes = plt.subplots(layout="constrained")
for name, (error, mistakes) in runs.items():
    print(label := f"{name}: {error:.1%} of test images are wrong")
    axes.plot(np.linspace(0, EPOCHS, len(mistakes)), mistakes, label=label)
axes.set(title="ROMMA on 8 × 8 digits", xlabel="epochs", ylabel="mistakes of the ten neurons")
axes.legend()
figure.savefig("romma.png")

if (path := Path(os.environ.get("NEUROTILE_DATA", ""), "mnist", "mnist.npz")).exists():
    with np.load(path) as mnist:
        rows = {part: mnist[f"x_{part}"].reshape(-1, 784) / 1100 for part in ("train", "test")}
        kernel = ROMMA(degree=4, max_iter=1).fit(rows["train"], mnist["y_train"])
        scores["MNIST"] = 1 - kernel.score(rows["test"], mnist["y_test"])
    print(f"MNIST in software: {scores['MNIST']:.2%} wrong, after {kernel.mistakes_:,} mistakes")
