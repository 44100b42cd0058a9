"""The Square Attack: a score-based black-box attack, which searches at random and sees only the probabilities.

Andriushchenko et al. (2020), https://arxiv.org/abs/1912.00049. Each query changes one random square of the best image
so far, and the result is kept if the loss fell. All images of a batch get the same random draws.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from advlab.attacks import losses
from advlab.attacks.budgets import Ball, LinfBall, lengths, normalised
from advlab.attacks.search import Search

# The squares' area halves after each of these queries: the paper's schedule, for a run of its length.
HALVINGS, PAPER_QUERIES = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000), 10_000
# From each of these queries on, a run may try so many squares in one pass. By then most tries fail, so little is lost.
SQUARES_AT_ONCE = {0: 1, 200: 4, 1000: 8}
TILES = 5  # Along each side, in the first query under an L2 budget.


class Square(Search):
    """The Square Attack as a search, within an L∞ or an L2 ball."""

    def __init__(
        self,
        oracle: Callable[[Tensor], Tensor],
        classes: Tensor,
        targeted: Tensor,
        ball: Ball,
        random: np.random.Generator,
        *,
        first_area: float = 0.05,
        start: Tensor | None = None,
        planned: int = PAPER_QUERIES,
        grouped_until: int = 0,
    ) -> None:
        """`oracle` gives the log probabilities of pixels. The first query is `start`, or else the paper's pattern.

        The squares shrink at a pace that suits a run of `planned` queries. Each step makes one query for each image,
        but within the first `grouped_until` it may make several and keep the best. That is quicker for a small batch.
        """
        self._oracle, self.classes, self.targeted, self.ball = oracle, classes, targeted, ball
        self._random, self._first_area, self._grouped_until, self._taken = random, first_area, grouped_until, 0
        self._halvings = [query * planned / PAPER_QUERIES for query in HALVINGS]
        if start is None:
            start = _stripes(ball, random) if isinstance(ball, LinfBall) else _tiles(ball, random)
        self.best, self.lowest = self._best_of(start[None].contiguous())
        self.best_logits = self.logits

    @property
    def next_evaluations(self) -> int:
        most = max(count for first, count in SQUARES_AT_ONCE.items() if first <= self._taken)
        return max(min(most, self._grouped_until - self._taken), 1)

    def _best_of(self, trials: Tensor) -> tuple[Tensor, Tensor]:
        """Query the rounding of each trial in one pass, and return each image's best trial with its loss.

        `trials` is shaped (trials, n, channels, height, width). The loss is the label's margin, or the target's
        cross-entropy.
        """
        pixels = self.ball.round(trials)
        logits = self._oracle(pixels.flatten(0, 1)).unflatten(0, trials.shape[:2])
        toward, away = -losses.logit(logits, self.classes), losses.margin(logits, self.classes)
        loss, winners = torch.where(self.targeted, toward, away).min(0)
        chosen = (winners, torch.arange(len(winners), device=winners.device)) if len(trials) > 1 else 0
        self.pixels, self.logits = pixels[chosen], logits[chosen]
        return trials[chosen], loss.view(-1, 1, 1, 1)

    def _trials(self, count: int) -> Tensor:
        height, width = self.best.shape[-2:]
        side = round(math.sqrt(self._first_area / 2 ** bisect_left(self._halvings, self._taken + 2) * height * width))
        self._taken += count
        if isinstance(self.ball, LinfBall):
            return _repainted(self.best, self.ball, min(max(side, 1), height, width), count, self._random)
        return _moved(self.best, self.ball, min(max(side, 3) | 1, height, width), count, self._random)

    def step(self) -> None:
        trial, loss = self._best_of(self._trials(self.next_evaluations))
        better = loss < self.lowest
        self.best, self.lowest = torch.where(better, trial, self.best), torch.where(better, loss, self.lowest)
        self.best_logits = torch.where(better.view(-1, 1), self.logits, self.best_logits)


def _squares(pixels: Tensor, side: int, count: int, random: np.random.Generator) -> Tensor:
    """Place a square at random for each trial, and return where its pixels are in a flattened image.

    The result is shaped (trials, n, channels, side²), for `gather` and `scatter`.
    """
    height, width = pixels.shape[-2:]
    corners = random.integers(0, [height - side + 1, width - side + 1], (count, 2)) @ [width, 1]
    places = corners[:, None] + np.add.outer(np.arange(side) * width, np.arange(side)).ravel()
    return torch.from_numpy(places[:, None, None]).to(pixels.device).expand(-1, *pixels.shape[:2], -1)


def _for_each_trial(pixels: Tensor, count: int) -> Tensor:
    """Return a view of a batch that is shaped (trials, n, channels, height × width)."""
    return pixels.flatten(2).expand(count, -1, -1, -1)


def _coin_flips(like: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """Return a random boolean for each trial and channel."""
    return torch.from_numpy(random.random((count, 1, like.shape[1], 1)) < 0.5).to(like.device)


def _stripes(ball: LinfBall, random: np.random.Generator) -> Tensor:
    _, channels, _, width = ball.original.shape
    down = random.random((width, channels)).T[:, None] < 0.5
    return torch.where(torch.from_numpy(down).to(ball.original.device), *ball.corners)


def _repainted(best: Tensor, ball: LinfBall, side: int, count: int, random: np.random.Generator) -> Tensor:
    """Return `count` copies of `best`, each with the perturbation in one random square set to ±ε in each channel."""
    squares, down = _squares(best, side, count, random), _coin_flips(best, count, random)
    now, darker, brighter = (_for_each_trial(pixels, count).gather(3, squares) for pixels in (best, *ball.corners))
    # A square that has these signs already gets the opposite ones, or the query would be wasted.
    unchanged = (torch.where(down, darker, brighter) == now).all((2, 3), keepdim=True)
    trials = _for_each_trial(best, count).scatter(3, squares, torch.where(down ^ unchanged, darker, brighter))
    return trials.view(count, *best.shape)


@cache
def _peak_and_pit(side: int) -> np.ndarray:
    """Return the paper's η: a peak above a pit, of length one."""

    def peak(height: int) -> np.ndarray:
        rings = np.maximum(abs(np.arange(height) - height // 2)[:, None], abs(np.arange(side) - side // 2))
        return np.asarray(np.cumsum(1 / np.arange(side // 2 + 1, 0, -1) ** 2)[side // 2 - rings])

    pattern = np.concatenate([peak(side // 2), -peak(side - side // 2)])
    return np.asarray(pattern / np.linalg.norm(pattern))


def _bumps(side: int, like: Tensor, count: int, random: np.random.Generator) -> Tensor:
    """Return η for each trial, turned at random and flattened, with a random sign for each channel."""
    pattern = _peak_and_pit(side)
    turned = np.where(random.random((count, 1, 1, 1)) < 0.5, pattern.T.ravel(), pattern.ravel())
    return like.new_tensor(turned) * (1 - 2 * _coin_flips(like, count, random))


def _tiles(ball: Ball, random: np.random.Generator) -> Tensor:
    perturbation = torch.zeros_like(ball.original[:1])
    height, width = perturbation.shape[-2:]
    side = max(min(height, width) // TILES, 1)
    for top in range(height % side // 2, height - side + 1, side):
        for left in range(width % side // 2, width - side + 1, side):
            bumps = _bumps(side, perturbation, 1, random)
            perturbation[..., top : top + side, left : left + side] = bumps.view(-1, side, side)
    return ball.project(ball.original + ball.radius * normalised(perturbation, 2))


def _moved(best: Tensor, ball: Ball, side: int, count: int, random: np.random.Generator) -> Tensor:
    """In each trial, clear the perturbation in one square, and spend that and any unused budget in another."""

    def length(values: Tensor) -> Tensor:
        found: Tensor = torch.linalg.vector_norm(values, dim=-1, keepdim=True)
        return found

    gaining, losing = (_squares(best, side, count, random) for _ in range(2))
    perturbation = best - ball.original
    unused = (ball.radius**2 - lengths(perturbation, 2) ** 2).clamp(min=0)[..., 0] / best.shape[1]
    before, trials = length(perturbation.flatten(2)), _for_each_trial(perturbation, count)
    present = trials.gather(3, gaining)
    pattern = _bumps(side, best, count, random) + present / length(present).clamp(min=1e-6)
    trials = trials.scatter(3, gaining, 0).scatter_(3, losing, 0)
    available = (unused + before**2 - length(trials) ** 2).clamp(min=0).sqrt()
    trials.scatter_(3, gaining, pattern / length(pattern).clamp(min=1e-6) * available)
    return ball.project(ball.original + trials.view(count, *best.shape))
