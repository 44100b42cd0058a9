"""Where fooled digits go."""

import numpy as np

from advlab.digits.data import Classes, Floats
from advlab.digits.lab import Lab


def row_percentages(counts: Classes) -> Floats:
    """Each true digit's fooled examples as percentages. A row with none stays zero."""
    return np.asarray(100 * counts / np.maximum(counts.sum(1, keepdims=True), 1))


def mean_logits(lab: Lab) -> Floats:
    """True digit by digit: the model's mean score, without an attack."""
    scores = lab.logits(lab.images)
    return np.stack([scores[lab.labels == label].mean(0) for label in range(10)])


def natural_targets(counts: Classes, scores: Floats) -> Classes:
    """Each row's largest cell off the diagonal. Ties, as between empty cells, go to the highest of `scores`."""
    return np.asarray(np.lexsort((scores, np.where(np.eye(10), -np.inf, counts)))[:, -1])


def least_natural_targets(counts: Classes, scores: Floats) -> Classes:
    return natural_targets(-counts, -scores)


def correlation(first: Classes, second: Classes) -> float | None:
    """Pearson's r, or None where a count is the same for every digit."""
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else None


def classic_overshoot(lab: Lab) -> tuple[float, float]:
    """Under classic rules, the share of digits in which "gradient" exceeds ε, and its largest multiple of ε."""
    reach = np.concatenate([np.abs(direction).max(1) for _, direction in lab.directions("gradient", None, "classic")])
    return float(np.mean(reach > 1)), float(reach.max())
