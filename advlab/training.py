"""Attacks on tensors, for a training loop."""

import math
from collections import deque
from functools import partial
from typing import Literal
from weakref import WeakSet

import torch
from torch import Tensor, nn

from advlab.accelerate import first_layer
from advlab.attacks import losses
from advlab.attacks import pgd as loop
from advlab.attacks.arguments import require, require_a_grey_level, require_norm
from advlab.attacks.budgets import ball_around
from advlab.networks import outputs
from advlab.networks.copies import evaluating, frozen_copy

__all__ = ["pgd"]

OVERSHOOT = 0.001  # Interpolation in low precision may leave 0-1 by this much.
ACTIVATIONS_FOR_A_VALUE = 16  # A typical network's widest layer, over the size of its input.
LEAST_PART = 32
NORMALISED = (
    "If they are normalised, move that into the module, as in "
    "nn.Sequential(torchvision.transforms.Normalize(mean, std), module)."
)

_refusing_channels_last = WeakSet[nn.Module]()


@torch.inference_mode(False)
def pgd(
    module: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    epsilon: float = 8,
    steps: int = 7,
    *,
    step_size: float | None = None,
    norm: Literal["linf", "l2"] = "linf",
    random_start: bool = True,
) -> Tensor:
    """Return adversarial examples for a batch, found by untargeted projected gradient descent (PGD).

    The module is attacked in eval mode, on its own device, and under any autocast that is on. Its mode, statistics,
    memory format and gradients are left as they were. Unlike `photos.pgd`, this does not round to 8 bits.

    Args:
        module: A torch module that takes `inputs` and returns logits. Any normalisation must be inside it.
        inputs: Floats from 0 to 1, shaped (n, channels, height, width).
        labels: The number of each image's class, shaped (n,).
        epsilon: The budget, in grey levels out of 255, so give 8 for a paper's 8/255. With norm="l2" it is a length on
            the 0-1 scale.
        steps: The number of steps.
        step_size: The size of one step, in the unit of ε. The default is 2.5 ε / steps, and at most ε.
        norm: "linf" limits how far each value moves, and "l2" limits the perturbation's length.
        random_start: Start from a random point within the budget. Each call draws a fresh one from torch's global
            generator, so `torch.manual_seed` repeats it.

    Returns:
        A tensor with the shape, type and device of `inputs`, which needs no gradient.

    Example:
        adversarial = training.pgd(module, inputs, labels, epsilon=8, steps=7)
        torch.nn.functional.cross_entropy(module(adversarial), labels).backward()
    """
    require_norm(norm)
    epsilon = float(epsilon) if isinstance(epsilon, Tensor) else epsilon
    require("steps", steps, 1, whole=True)
    require("epsilon", epsilon, 0)
    step_size = min(2.5 / steps, 1) * epsilon if step_size is None else step_size
    require("step_size", step_size, 0)
    require_a_grey_level(epsilon, norm, step_size, steps)
    highest_label = _checked_batch(module, inputs, labels)
    if norm == "l2" and epsilon**2 > inputs.shape[1:].numel():
        raise ValueError(
            f"An L2 epsilon of {epsilon:g} allows any image. It is on the 0-1 scale: for 128/255, give 0.5."
        )
    if not (epsilon and len(inputs)):
        return inputs.detach().clone()

    if isinstance(module, nn.parallel.DistributedDataParallel):  # An attack has no gradients to share.
        module = module.module
    device = next(module.parameters(), inputs).device
    clean = inputs.detach().to(device, torch.promote_types(inputs.dtype, torch.float32)).clamp(0, 1)
    whole, classes = ball_around(clean * 255, norm, [epsilon]), labels.to(device, torch.long, copy=True)
    start = whole.random_point(None) if random_start else whole.original
    size = step_size * (255 if norm == "l2" else 1)

    def attacked_part(frozen: nn.Module, layout: torch.memory_format, rows: slice) -> Tensor:
        def classifier(batch: Tensor) -> Tensor:
            output = frozen(batch.to(inputs.dtype, memory_format=layout))
            logits = outputs.checked_rows(outputs.scores_in(output, None), len(batch))
            if highest_label >= logits.shape[1]:
                raise ValueError(f"A label is {highest_label}, but the classes are 0 to {logits.shape[1] - 1}.")
            return logits.float()

        loss, ball = partial(losses.log_odds, classes=classes[rows]), whole.select(rows)
        points = loop.pgd(classifier, loss, ball, step_size=size, steps=steps, start=start[rows], rounded=False)
        return deque(points, maxlen=1).pop()[0]

    def attacked(layout: torch.memory_format) -> Tensor:
        frozen = frozen_copy(module, layout)
        if clean.is_cpu and layout == torch.channels_last:
            first_layer.use_in(frozen)
        pixels = torch.cat([attacked_part(frozen, layout, rows) for rows in _parts(module, clean)])
        return _like(inputs.detach(), (clean + (pixels - whole.original) / 255).clamp(0, 1))

    with evaluating(module):
        if module not in _refusing_channels_last:
            try:
                return attacked(torch.channels_last)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:  # Channels-last is quicker, but a module that calls `view` may not take it.
                _refusing_channels_last.add(module)
        return attacked(torch.preserve_format)


def _like(inputs: Tensor, exact: Tensor) -> Tensor:
    """Convert to the inputs' type, device and layout. Half precision rounds toward the inputs, to stay within ε."""
    found = torch.empty_like(inputs).copy_(exact)
    if found.dtype == exact.dtype:
        return found
    overshoots = (found.float() - inputs).abs() > (exact.to(inputs.device) - inputs).abs()
    return torch.where(overshoots, found.nextafter(inputs), found)


def _parts(module: nn.Module, batch: Tensor) -> list[slice]:
    """On a CPU, split a batch so that its activations stay in the cache, unless reading the weights costs more."""
    weights = sum(part.numel() for part in module.parameters())
    size = max(weights // (ACTIVATIONS_FOR_A_VALUE * batch[0].numel()), LEAST_PART) if batch.is_cpu else len(batch)
    size = math.ceil(len(batch) / math.ceil(len(batch) / size))
    return [slice(first, first + size) for first in range(0, len(batch), size)]


def _checked_batch(module: nn.Module, inputs: Tensor, labels: Tensor) -> int:
    """Raise ValueError unless these are a module and a labelled batch in 0-1, and return the highest label."""
    if not isinstance(module, nn.Module):
        raise ValueError(f"training.pgd takes a torch module, not {type(module).__name__}.")
    if not (isinstance(inputs, Tensor) and inputs.is_floating_point() and inputs.ndim == 4):
        raise ValueError("inputs must be a tensor of floats from 0 to 1, shaped (n, channels, height, width).")
    if not isinstance(labels, Tensor) or labels.is_floating_point() or labels.shape != inputs.shape[:1]:
        raise ValueError(f"labels must be a tensor of whole numbers shaped ({len(inputs)},), with each image's class.")
    if not len(inputs):
        return 0
    low, high = torch.stack(inputs.detach().aminmax()).tolist()
    if math.isnan(low):
        raise ValueError("inputs must be from 0 to 1, and these hold NaN.")
    if not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
        advice = "If they are grey levels, divide them by 255." if low >= 0 else NORMALISED
        raise ValueError(f"inputs must be from 0 to 1, and these are from {low:.3g} to {high:.3g}. {advice}")
    lowest, highest = torch.stack(labels.long().aminmax()).tolist()
    require("A label", lowest, 0, whole=True)
    return int(highest)
