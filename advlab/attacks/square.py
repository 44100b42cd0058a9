"""The Square Attack: random search that sees only the classifier's answers.

Andriushchenko et al. (2020), https://arxiv.org/abs/1912.00049. Start from random vertical stripes of ±ε. Then
repaint one random square with ±ε in each channel, and keep it if the loss fell.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

from advlab.attacks import losses
from advlab.attacks.budgets import LinfBall
from advlab.attacks.goals import Goal

FIRST_AREA = 0.05
# The squares' area halves after each of these queries: the paper's schedule, which is for 10,000 of them.
HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)


def square(
    oracle: Callable[[Tensor], Tensor], goals: Sequence[Goal], ball: LinfBall, random: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """After each query, yield the best pixels so far with their log probabilities, until every goal is met.

    `oracle` gives the log probabilities of pixels. The first query is the clean picture. A picture that has met
    its goal is not asked about again.
    """
    best, answers = ball.original, oracle(ball.original)
    lowest = answers.new_full((len(goals),), math.inf)  # So the stripes are kept, whatever they score.

    for query in count(1):
        yield best, answers
        probabilities = answers.softmax(1).numpy(force=True)
        rows = [row for row, goal in enumerate(goals) if not goal.met(probabilities[row])]
        if not rows:
            return
        darker, brighter = (corner[rows] for corner in ball.corners)
        trial = (
            _stripes(darker, brighter, random)
            if query == 1
            else _repainted(best[rows], darker, brighter, query, random)
        )

        answer, standing = oracle(trial), [goals[row] for row in rows]
        loss = _loss(answer, standing)
        met = [goal.met(row) for goal, row in zip(standing, answer.softmax(1).numpy(force=True), strict=True)]
        keep = (loss < lowest[rows]) | loss.new_tensor(met, dtype=torch.bool)
        best, answers = best.clone(), answers.clone()
        best[rows] = torch.where(keep.view(-1, 1, 1, 1), trial, best[rows])
        answers[rows] = torch.where(keep.view(-1, 1), answer, answers[rows])
        lowest[rows] = torch.where(keep, loss, lowest[rows])


def _loss(answers: Tensor, goals: Sequence[Goal]) -> Tensor:
    """The label's margin, or toward a target its cross-entropy."""
    targeted = answers.new_tensor([goal.targeted for goal in goals], dtype=torch.bool)
    toward, away = (losses.for_goals(goals, score)(answers) for score in (losses.logit, losses.margin))
    return torch.where(targeted, toward, away)


def _stripes(darker: Tensor, brighter: Tensor, random: np.random.Generator) -> Tensor:
    _, channels, _, width = darker.shape
    down = random.random((width, channels)).T[:, None] < 0.5
    return torch.where(torch.from_numpy(down).to(darker.device), darker, brighter)


def _repainted(best: Tensor, darker: Tensor, brighter: Tensor, query: int, random: np.random.Generator) -> Tensor:
    _, channels, height, width = best.shape
    area = FIRST_AREA / 2 ** bisect_left(HALVINGS, query) * height * width
    side = min(max(round(math.sqrt(area)), 1), height, width)
    top, left = random.integers(0, (height - side + 1, width - side + 1))
    window = np.s_[..., top : top + side, left : left + side]

    down = torch.from_numpy(random.random((channels, 1, 1)) < 0.5).to(best.device)
    paint = torch.where(down, darker[window], brighter[window])
    # A square that has these signs already gets the opposite ones, or the query would be wasted.
    unchanged = (paint == best[window]).flatten(1).all(1).view(-1, 1, 1, 1)
    trial = best.clone()
    trial[window] = torch.where(down ^ unchanged, darker[window], brighter[window])
    return trial
