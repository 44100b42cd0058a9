"""The attacker who can only ask the network for its probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from advlab.attacks.budgets import LinfBall
from advlab.attacks.square import square
from advlab.networks.base import Network
from advlab.photos.arguments import each, require, require_a_grey_level
from advlab.photos.batches import Batch, Pictures, Steps, count
from advlab.photos.judging import Budget
from advlab.photos.network import to_images
from advlab.photos.steps import Step


def query_attack(
    network: Network,
    image: Pictures,
    target: Any = None,
    epsilon: Any = 8,
    queries: int = 1000,
    *,
    label: Any = None,
    seed: int = 0,
) -> Steps:
    """The Square Attack. Step n is the best picture after n queries, and the run ends when one works.

    The first query asks about the clean picture.
    """
    require("queries", queries, 1, whole=True)
    epsilons = each("epsilon", epsilon, count(image))
    for size in epsilons:
        require("epsilon", size, 0, 255)
        require_a_grey_level(size)
    batch = Batch.of(network, image, target, label, [Budget("linf", size) for size in epsilons])
    ball = LinfBall(batch.original, epsilons)

    def rounds() -> Iterator[list[Step]]:
        search = square(network.log_probabilities, batch.goals, ball, np.random.default_rng(seed))
        for number, (pixels, answers) in enumerate(search, 1):
            found = zip(batch.goals, to_images(pixels), answers.softmax(1).numpy(force=True), strict=True)
            yield [
                batch.checked(row, number, best, exact, last=number == queries or goal.met(exact))
                for row, (goal, best, exact) in enumerate(found)
            ]

    return batch.steps(rounds())
