"""The detector and the assistant as victims and recipes, for the same worker, judge and player."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from advlab import LabError
from advlab.attacks.goals import AnyGoal
from advlab.beyond import attacks
from advlab.beyond.aims import PICTURES, Aim, Dictate
from advlab.networks import catalogue
from advlab.networks.description import Description
from advlab.photos.steps import Step
from advlab.server import host, memory
from advlab.server.pictures import Picture
from advlab.server.recipes import Recipe
from advlab.server.victims import Victim, the_shelf


@dataclass(frozen=True, kw_only=True)
class AimedVictim(Victim):
    aim: Aim

    @classmethod
    def of(cls, aim: Aim) -> "AimedVictim":
        return cls(("assistant" if isinstance(aim, Dictate) else "detector",), aim=aim)

    @property
    def title(self) -> str:
        return catalogue.BEYOND[self.networks[0]].title

    @property
    def description(self) -> Description:
        return replace(PICTURES, title=self.title)

    @property
    def is_bulky(self) -> bool:
        return isinstance(self.aim, Dictate)

    def build(self) -> Any:
        """What it gives has `probabilities` and `device`, as a network has."""
        try:
            return the_shelf().aimed(self.networks[0], self.aim)
        except ValueError as error:  # An answer of too many tokens.
            raise LabError(str(error)) from None


@dataclass(frozen=True)
class AimedRecipe(Recipe):
    victim: AimedVictim

    ends_early = True

    @classmethod
    def toward(cls, aim: Aim, picture: Picture, epsilon: int) -> "AimedRecipe":
        if isinstance(aim, Dictate):
            steps, size = attacks.DICTATE_STEPS, attacks.DICTATE_STEP_SIZE
        else:
            steps, size = attacks.VANISH_STEPS, attacks.VANISH_STEP_SIZE
        pairs = (("epsilon", epsilon), ("step_size", min(size, epsilon / 2)), ("steps", steps))
        return cls(picture, AimedVictim.of(aim), "pgd", pairs)

    def goal(self, label: int) -> AnyGoal:
        return self.victim.aim

    def steps(self) -> Iterator[Step]:
        yield from attacks.attack(self.victim.build(), self.victim.aim, self.picture.image, **self.arguments)


def host_can_hold(name: str) -> bool:
    return host.memory_limit() >= memory.LEAST_HOST_BYTES[name]
