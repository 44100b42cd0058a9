"""A defence against no attack, against an attacker who doesn't know of it, and against one who does."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from PIL import Image

from advlab.networks.base import Network
from advlab.networks.description import Probabilities
from advlab.networks.ensemble import ensemble
from advlab.photos.defence_table import DEFENCES, SCORING_ATTACK
from advlab.photos.defences import defend, disagreement
from advlab.photos.gradient_attacks import pgd


@dataclass(frozen=True)
class Scoreboard:
    """For "none" and for each defence: its real answers to the clean, the unaware and the adaptive picture."""

    answers: dict[str, list[Probabilities]]


def scoreboard(network: Network, image: Image.Image, target: int, epsilon: float) -> Iterator[Scoreboard | None]:
    """Yield None after each attack step, and last the scoreboard."""
    unaware = yield from _attack(network, image, target, epsilon)
    answers = {"none": [network.probabilities(picture) for picture in (image, unaware, unaware)]}
    for kind in DEFENCES:
        defended = defend(network, kind)
        adaptive = yield from _attack(defended, image, target, epsilon)
        answers[kind] = [defended.probabilities(picture) for picture in (image, unaware, adaptive)]
    yield Scoreboard(answers)


def detector_trial(
    network: Network, image: Image.Image, target: int, epsilon: float
) -> Iterator[list[tuple[float, Probabilities]] | None]:
    """Likewise: the disagreement and the network's answer, for the same three pictures.

    The attacker who knows of the detector aims both the plain and the filtered picture at the target.
    """
    unaware = yield from _attack(network, image, target, epsilon)
    adaptive = yield from _attack(ensemble([network, defend(network, "median")]), image, target, epsilon)
    yield [(disagreement(network, seen), network.probabilities(seen)) for seen in (image, unaware, adaptive)]


def _attack(network: Network, image: Image.Image, target: int, epsilon: float) -> Generator[None, None, Image.Image]:
    for step in pgd(network, image, target, epsilon, SCORING_ATTACK["step_size"], SCORING_ATTACK["steps"]):
        result: Image.Image = step.image
        yield None
    return result
