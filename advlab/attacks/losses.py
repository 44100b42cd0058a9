"""What an attacker lowers: one number for each image."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from advlab.attacks.goals import Goal

Loss = Callable[[Tensor], Tensor]
Score = Callable[[Tensor, Tensor], Tensor]


def log_odds(logits: Tensor, classes: Tensor) -> Tensor:
    """Return log(p / (1 − p)) of one class for each image.

    Cross-entropy is softplus(−log odds), so the two gradients lie on one line. This one does not underflow to zero when
    the softmax saturates, which would stall the attack.
    """
    return logit(logits, classes) - _competing(logits, classes).logsumexp(-1)


def logit(logits: Tensor, classes: Tensor) -> Tensor:
    """Return the raw score of one class for each image. It is the loss that transfers best (Zhao et al., 2021)."""
    return logits.gather(-1, _column(logits, classes)).squeeze(-1)


def margin(logits: Tensor, classes: Tensor) -> Tensor:
    """Return how far one class's logit is above that of its closest competing class, for each image."""
    return logit(logits, classes) - _competing(logits, classes).amax(-1)


def for_goals(goals: Sequence[Goal], score: Score = log_odds) -> Loss:
    """Return a loss that falls as the score of each image's target rises, or as that of its label falls."""

    @cache  # Copying them to a GPU at every step would make the host wait for it.
    @torch.inference_mode(False)
    def classes_and_signs(device: torch.device) -> Tensor:
        return torch.tensor([[goal.index for goal in goals], [-1 if goal.targeted else 1 for goal in goals]]).to(device)

    def loss(logits: Tensor) -> Tensor:
        classes, signs = classes_and_signs(logits.device)
        return score(logits, classes).mul(signs)

    return loss


def _competing(logits: Tensor, classes: Tensor) -> Tensor:
    return logits.scatter(-1, _column(logits, classes), -torch.inf)


def _column(logits: Tensor, classes: Tensor) -> Tensor:
    return classes.expand(logits.shape[:-1]).unsqueeze(-1)
