"""The black-box attacks, which can only ask the network: for its probabilities, or just for its prediction."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from PIL import Image
from torch import Tensor

from advlab.attacks.arguments import checked_seed, require
from advlab.attacks.budgets import Ball
from advlab.attacks.rays import RayS
from advlab.attacks.square import Square
from advlab.networks.base import Network
from advlab.photos.driver import Batch, Images, Steps, budgets
from advlab.photos.network import to_bytes, to_image
from advlab.photos.steps import Step


def query_attack(
    network: Network,
    image: Images,
    target: Any = None,
    epsilon: Any = 8,
    queries: int = 1000,
    *,
    label: Any = None,
    seed: int = 0,
) -> Steps:
    """Attack an image with the Square Attack, a score-based black-box attack that needs no gradient.

    The first query asks about the clean image, and the second adds vertical stripes of ±ε. Each later query sets one
    random square to ±ε, and keeps it if the loss fell. The run ends as soon as the goal is met.

    Args:
        network: The model to attack. Only its probabilities are used.
        image: A PIL image of the network's size, or a list of them. For a list, `target`, `label` and `epsilon` may be
            lists too.
        target: The class to reach, by number or name. The default, None, accepts any class other than `label`.
        epsilon: The L∞ budget, in grey levels out of 255. The default is 8.
        queries: The greatest number of queries for each image, 1000 by default.
        label: The class that an untargeted attack moves away from. The default is the clean image's prediction.
        seed: It decides the stripes and the squares. The default is 0.

    Yields:
        A checked `Step` for each query, or for a list of images a list of them. `step.number` counts the queries, and
        `step.image` is the search's best image so far.

    Example:
        *_, step = photos.query_attack(network, image, epsilon=8, queries=1000)
        print(step.success, step.number)
    """
    require("queries", queries, 1, whole=True)
    batch = Batch.of(network, image, target, label, budgets(image, epsilon, "linf"))
    return batch.steps(_rounds(batch, batch.ball, queries, checked_seed(seed)))


def _rounds(batch: Batch, ball: Ball, queries: int, seed: int) -> Iterator[list[Step]]:
    """Yield every image's step after each query. An image that has met its goal is not queried again."""
    steps: dict[int, Step] = {}

    def note(number: int, rows: list[int], *candidates: tuple[Tensor, Tensor]) -> list[Step]:
        """Record a step for each row: the first of its candidates that meets the goal, or else the last candidate."""
        answers = [logits.softmax(1).numpy(force=True) for _, logits in candidates]
        for place, row in enumerate(rows):
            met = [batch.goals[row].met(answer[place]) for answer in answers]
            shown = met.index(True) if any(met) else -1
            image = to_image(candidates[shown][0][place : place + 1])
            step = batch.checked(row, number, image, answers[shown][place])
            steps[row] = replace(step, last=bool(step.success) or number == queries)
        return list(steps.values())

    oracle, rows = batch.network.log_probabilities, list(range(len(batch.goals)))
    yield note(1, rows, (ball.original, oracle(ball.original)))

    rows = [row for row in rows if not steps[row].last]
    classes, targeted = _goals(batch, rows)
    search = Square(oracle, classes, targeted, ball.select(classes.new_tensor(rows)), np.random.default_rng(seed))
    for number in range(2, queries + 1):
        yield note(number, rows, (search.pixels, search.logits), (search.best, search.best_logits))
        left = [place for place, row in enumerate(rows) if not steps[row].last]
        if len(left) < len(rows):
            search.keep(classes.new_tensor(left))
            rows = [rows[place] for place in left]
        search.step()


def label_attack(
    network: Network,
    image: Images,
    target: Any = None,
    epsilon: Any = 8,
    queries: int = 1000,
    *,
    label: Any = None,
    norm: Literal["linf", "l2"] = "linf",
) -> Steps:
    """Attack an image with RayS, a label-only black-box attack that sees nothing but the predicted class.

    It first finds a large perturbation that fools the network, and then shrinks it for as long as the network stays
    fooled. The run ends as soon as the perturbation is within the budget. It makes no random choices.

    Args:
        network: The model to attack. Only its prediction is used.
        image: A PIL image of the network's size, or a list of them. For a list, `target`, `label` and `epsilon` may be
            lists too.
        target: The class to reach, by number or name. The default, None, accepts any class other than `label`. With
            more than a few classes, a chosen one is seldom found.
        epsilon: The budget, in grey levels out of 255, or with norm="l2" as a length on the 0-1 scale.
        queries: The greatest number of queries for each image, 1000 by default.
        label: The class that an untargeted attack moves away from. The default is the clean image's prediction.
        norm: "linf", the default, or "l2".

    Yields:
        A `Step` for each query, or for a list of images a list of them. `step.image` is the search's best image so far,
        cut back to the budget. Reading its probabilities, and judging the last step, each ask the network once more.

    Example:
        *_, step = photos.label_attack(network, image, epsilon=8, queries=5000)
        print(step.success, step.number)
    """
    require("queries", queries, 1, whole=True)
    batch = Batch.of(network, image, target, label, budgets(image, epsilon, norm))

    def rounds() -> Iterator[list[Step]]:
        rows, steps = list(range(len(batch.goals))), dict[int, Step]()
        search = RayS(network.log_probabilities, *_goals(batch, rows), batch.ball)
        for number in range(1, queries + 1):
            search.step()
            done = search.has_succeeded.tolist()
            shown = to_bytes(search.within_ball).numpy(force=True)
            for place, (row, is_done) in enumerate(zip(rows, done, strict=True)):
                if is_done or number == queries:
                    image = Image.fromarray(shown[place])
                    steps[row] = batch.checked(row, number, image, network.probabilities(image), last=True)
                else:
                    steps[row] = batch.unchecked(number, shown.view, None, place)
            yield list(steps.values())
            if any(done):
                left = [place for place, is_done in enumerate(done) if not is_done]
                search.keep(search.classes.new_tensor(left))
                rows = [rows[place] for place in left]

    return batch.steps(rounds())


def _goals(batch: Batch, rows: list[int]) -> tuple[Tensor, Tensor]:
    """For the images in these rows: each goal's class, and whether it is a target."""
    classes = batch.original.new_tensor([batch.goals[row].index for row in rows]).long()
    return classes, batch.original.new_tensor([batch.goals[row].targeted for row in rows]).bool()
