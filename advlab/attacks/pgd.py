"""Projected gradient descent (Madry et al., 2018), the one loop behind every attack with a budget:

    x ← project(x − step_size · sign ∇loss(x))

One step of size ε is FGSM (Goodfellow et al., 2015). With momentum it is MI-FGSM (Dong et al., 2018).
"""

from collections.abc import Iterator

from torch import Tensor

from advlab.attacks.budgets import Ball, PerImage, normalised, per_image
from advlab.attacks.gradients import Classifier, Objective, Point
from advlab.attacks.losses import Loss


def pgd(
    classifier: Classifier,
    loss: Loss,
    ball: Ball,
    *,
    step_size: PerImage,
    steps: int,
    start: Tensor | None = None,
    momentum: float = 0,
    rounded: bool = True,
) -> Iterator[tuple[Tensor, Point]]:
    """Yield each step's 8-bit pixels, and the point that has their logits.

    x stays in floats, so that steps of under a grey level add up, but the classifier only sees its rounding.
    Training has no need of an 8-bit image, and turns `rounded` off.
    """
    objective, step_size = Objective(classifier, loss), per_image(step_size, ball.original)
    x = ball.original if start is None else start
    point = objective.at(ball.round(x) if rounded else x)
    velocity: Tensor | float = 0

    for _ in range(steps):
        gradient = point.gradient
        if momentum:
            gradient = velocity = momentum * velocity + normalised(gradient, 1)
        direction = ball.steepest(gradient)
        x = x - step_size * direction
        x = ball.project(x)

        point = objective.at(ball.round(x) if rounded else x)
        yield point.pixels, point
