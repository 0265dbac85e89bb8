"""Topographic ICA of two photographs (Hyvärinen and Hoyer, 1999).

The host whitens the patches and learns the components, and the chips apply them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.decomposition import PCA
from sklearn.feature_extraction.image import extract_patches_2d

import neurotile as nt
from neurotile.learn import SignedLayer
from neurotile.models.gallery import TopographicICA

SEED = 0

greys = [photograph.mean(axis=2) for photograph in load_sample_images().images]
patches = [extract_patches_2d(grey, (8, 8), max_patches=5000, random_state=SEED) for grey in greys]
patches = np.reshape(patches, (-1, 64))
whitening = PCA(49, whiten=True, svd_solver="full")
white = whitening.fit_transform(patches - patches.mean(axis=1, keepdims=True))
ica = TopographicICA(7, random_state=SEED).fit(white)


def on_chips(device):
    ranges = {"inputs": np.abs(white).max(), "outputs": 1.1 * np.abs(ica.transform(white)).max()}
    with SignedLayer(ica.components_, **ranges, device=device, seed=SEED) as layer:
        return layer(white)


def correlations(outputs):
    """Between the energies of components that are 1, 2 and 3 places apart."""
    between = np.corrcoef(outputs.T**2)
    return [between[ica.distances_ == distance].mean() for distance in (1, 2, 3)]


curves = {
    "reference": correlations(ica.transform(white)),
    "ideal chips": correlations(on_chips(nt.Device.ideal())),
    "typical chips": correlations(on_chips(nt.Device.typical())),
    "untrained": correlations(
        TopographicICA(7, max_iter=0, random_state=SEED).fit_transform(white)
    ),
}
scores = {name: near - far for name, (near, _, far) in curves.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
basis = (whitening.inverse_transform(ica.components_) - whitening.mean_).reshape(7, 7, 8, 8)
basis /= np.abs(basis).max(axis=(2, 3), keepdims=True)
framed = np.pad(basis, [(0, 0), (0, 0), (1, 0), (1, 0)], constant_values=np.nan)
left.imshow(framed.transpose(0, 2, 1, 3).reshape(63, 63), cmap="gray")
left.set_title("Topographic ICA: the basis")
left.set_axis_off()
for name, (near, middle, far) in curves.items():
    print(f"{name}: energies correlate by {near:.3f} between neighbours, and {far:.3f} far apart")
    right.plot([1, 2, 3], [near, middle, far], "o-", label=name)
right.set(xlabel="distance on the torus", ylabel="correlation of energies", xticks=[1, 2, 3])
right.legend()
figure.savefig("topographic_ica.png")
