"""Place topics on a plane as circles, for the map in the plots and in the report."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.decomposition import KernelPCA
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from sktopic._fitted import term_distributions
from sktopic.inspection._captions import topic_sizes

# Fractions of the map that the circles cover, and that is kept free for their labels.
_CIRCLE_AREA = 0.24
_LABEL_AREA = 0.36
_MAX_EXACT_TOPICS = 300
_MAX_PUSHES = 500


def map_layout(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Centres and radii of circles that do not overlap, with areas in proportion to topic size.

    The map is about one unit wide, and topics with words in common are neighbours.
    """
    sizes = topic_sizes(model)
    radii = np.sqrt(_CIRCLE_AREA / np.pi * sizes / (sizes.sum() or 1))
    room = _room(radii)
    if len(sizes) <= 2:
        return np.column_stack([2 * np.cumsum(room) - room, np.zeros(len(sizes))]), radii
    centres = _embed(term_distributions(model))
    centres *= 0.8 / np.ptp(centres, axis=0)
    # Circles that reached their full size at once would scatter tight groups.
    for growth in np.linspace(0.1, 1, 10):
        centres = _separate(centres, growth * room)
    return centres, radii


def map_bounds(centres: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower left and upper right corners of the map."""
    reach = _room(radii)[:, None] + 0.01
    return (centres - reach).min(axis=0), (centres + reach).max(axis=0)


def _room(radii: np.ndarray) -> np.ndarray:
    """The radius that each circle needs with its label."""
    return np.maximum(1.05 * radii, np.sqrt(_LABEL_AREA / np.pi / len(radii)))


def _embed(distributions: np.ndarray) -> np.ndarray:
    """t-SNE of the Hellinger distances between topics.

    Topics are all nearly equally far apart, so classical scaling piles most of them in one spot.
    """
    n_topics = len(distributions)
    # The prior's floor under every word would make all small topics look alike.
    excess = distributions - distributions.min(axis=1, keepdims=True)
    roots = normalize(np.sqrt(excess, out=excess), copy=False)
    overlap = (roots @ roots.T).astype(float)
    start = KernelPCA(2, kernel="precomputed", eigen_solver="dense").fit_transform(overlap)
    # Identical topics need distinct starting points.
    start += np.random.default_rng(0).normal(scale=1e-3, size=start.shape)
    tsne = TSNE(
        perplexity=min(10, (n_topics - 1) / 2),
        learning_rate=10,
        metric="precomputed",
        init=1e-4 * start / start.std(),
        method="exact" if n_topics <= _MAX_EXACT_TOPICS else "barnes_hut",
        max_iter=500,
        random_state=0,
    )
    return tsne.fit_transform(np.sqrt(np.maximum(1 - overlap, 0))).astype(float)


def _separate(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Push overlapping circles apart."""
    centres = centres + np.random.default_rng(0).normal(scale=1e-6, size=centres.shape)
    for _ in range(_MAX_PUSHES):
        first, second = KDTree(centres).query_pairs(2 * radii.max(), output_type="ndarray").T
        offsets = centres[first] - centres[second]
        distances = np.linalg.norm(offsets, axis=1)
        overlaps = np.maximum(radii[first] + radii[second] - distances, 0)
        if overlaps.max(initial=0) < 0.01 * radii.min():
            break
        pushes = offsets * (0.5 * overlaps / distances)[:, None]
        np.add.at(centres, first, pushes)
        np.subtract.at(centres, second, pushes)
    return centres
