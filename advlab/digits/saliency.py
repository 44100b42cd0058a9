"""The Jacobian saliency attack, JSMA (Papernot et al., 2016): its budget is a number of pixels.

A pixel's saliency is the slope of the wanted probability times the way it can still go. The most salient
pixel goes all the way to black or white, and the Jacobian is taken again.
"""

from collections.abc import Iterator

import numpy as np

from advlab.digits.attacks import likelihood_gradient
from advlab.digits.data import Classes, Digits, Floats
from advlab.digits.model import logits


def saliency_attack(
    weights: Floats, images: Digits, labels: Classes, targets: Classes | None, pixels: int
) -> Iterator[tuple[Digits, Classes]]:
    """Yield the digits and their predictions after 0, 1, ... changed pixels. A digit stops once it is won."""
    images = images.copy()
    scores = logits(weights, images)
    yield images.copy(), scores.argmax(1)
    for _ in range(pixels):
        read = scores.argmax(1)
        rows = np.flatnonzero(read == labels if targets is None else read != targets)
        current = images[rows].astype(np.float32)
        if targets is None:
            slope = likelihood_gradient(weights, current, labels[rows], sign=-1)
        else:
            slope = likelihood_gradient(weights, current, targets[rows])
        way = (slope > 0) * np.float32(255) - current
        chosen = (slope * way).argmax(1)
        change = way[np.arange(len(rows)), chosen]
        images[rows, chosen] = images[rows, chosen] + change
        scores[rows] += change[:, None] * weights.T[chosen]
        yield images.copy(), scores.argmax(1)
