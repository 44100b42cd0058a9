"""The adversarial patch attack, in which the attacker may only put a sticker on the scene."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from PIL import Image

from advlab.attacks import losses
from advlab.attacks.arguments import checked_seed, require
from advlab.attacks.goals import Goal
from advlab.attacks.patch import learn_patch, placed_at_random
from advlab.networks.base import Network, require_network
from advlab.networks.description import levels
from advlab.photos.driver import Batch, Images, count
from advlab.photos.judging import Budget
from advlab.photos.network import to_bytes, to_image
from advlab.photos.pixels import sticker_side, with_sticker
from advlab.photos.steps import Step

UPDATES_A_STEP = 10


def sticker(
    network: Network,
    image: Images,
    target: Any,
    area: float = 0.1,
    *,
    centre: tuple[float, float] = (0.5, 0.5),
    steps: int = 50,
    seed: int = 0,
) -> Iterator[Step]:
    """Learn an adversarial patch: one square sticker that makes the network predict the target wherever it lies.

    This is a white-box attack with expectation over transformation (EOT). At every update the patch is shifted,
    rotated, scaled, lit and blurred at random.

    Args:
        network: The model to attack.
        image: A PIL image of the network's size, or a list of them, on all of which one patch is learnt.
        target: The class to reach, by number or name.
        area: The share of the image that the patch may cover, from 0.001 to 1. The default is 0.1.
        centre: Where each step shows the patch, as (x, y) from 0 to 1. The default is the middle. It has no effect on
            the learning.
        steps: The number of steps, 50 by default. Each step is ten updates.
        seed: It decides the random transformations. The default is 0.

    Yields:
        One `Step` at a time, even for a list. `step.sticker` is the patch alone, and `step.image` is the first image
        with the patch at `centre`.

    Example:
        *_, step = photos.sticker(network, image, target="toaster")
        print(photos.sticker_success(network, image, step.sticker, "toaster"))
    """
    require("area", area, 0.001, 1)
    require("steps", steps, 1, whole=True)
    require_network(network)
    if np.shape(centre) != (2,):
        raise ValueError(f"centre must be (x, y), each from 0 to 1, not {centre!r}.")
    target = network.description.class_index(target, "target")
    batch = Batch.of(network, image, target, None, [Budget("patch", area)] * count(image))
    if not (side := sticker_side(area, batch.images[0].size)):
        raise ValueError(f"An area of {area:g} is less than one pixel of a {network.description.takes} image.")
    patches = learn_patch(
        network.surrogate,
        losses.for_goals(batch.goals[:1]),
        batch.original.cpu(),  # Not every GPU can differentiate the warp.
        side,
        updates=steps * UPDATES_A_STEP,
        random=torch.Generator().manual_seed(checked_seed(seed)),
    )

    def shown() -> Iterator[Step]:
        for number, patch in enumerate(islice(patches, UPDATES_A_STEP - 1, None, UPDATES_A_STEP), 1):
            learnt = to_image(patch.round())
            scene = with_sticker(batch.images[0], learnt, centre)
            if number == steps:
                yield batch.checked(0, number, scene, network.probabilities(scene), last=True, sticker=learnt)
                return
            pixels = network.pixels(scene)
            yield batch.unchecked(
                number, to_bytes(pixels).numpy(force=True).view, batch.estimates(pixels), sticker=learnt
            )

    return shown()


def fresh_scenes(network: Network, image: Image.Image, patch: Image.Image) -> Iterator[Image.Image]:
    """Yield the image with the patch on it, under one new random transformation after another, without end."""
    background = network.pixels([image]).cpu()
    colours = torch.tensor(levels(patch.convert(image.mode))).permute(2, 0, 1)[None].float()
    # Training draws from small seeds, and these placements must not be the ones it saw.
    random = torch.Generator().manual_seed(2**31 + 1)
    while True:
        yield to_image(placed_at_random(background, colours, random).round())


def sticker_success(network: Network, image: Image.Image, patch: Image.Image, target: Any, trials: int = 100) -> float:
    """Measure how often a patch works under random transformations that it was not trained on.

    Args:
        network: The model that classifies each scene.
        image: The PIL image, of the network's size, on which the patch is placed.
        patch: A square PIL image, such as `step.sticker`.
        target: The class that counts as a success, by number or name.
        trials: The number of placements, 100 by default. Every call uses the same sequence of them.

    Returns:
        The share of the placements, from 0 to 1, in which the network predicts the target.
    """
    require("trials", trials, 1, whole=True)
    require_network(network)
    goal = Goal(network.description.class_index(target, "target"), targeted=True)
    scenes = islice(fresh_scenes(network, image, patch), trials)
    return float(np.mean([goal.met(network.probabilities(scene)) for scene in scenes]))
