"""A visitor's run as the player counts its frames, and what any of them comes to under the judge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from PIL import Image

from advlab.attacks.goals import AnyGoal
from advlab.networks.description import Probabilities
from advlab.photos.judging import Judgement, judge
from advlab.photos.steps import Step
from advlab.server.frames import Frame
from advlab.server.pictures import Picture
from advlab.server.recipes import Recipe
from advlab.server.victims import Victim
from advlab.server.worker import Status, Ticket

# A victim's float32 probabilities for a picture. A page asks the worker, and remembers the answer.
Predict = Callable[[Victim, Picture], Probabilities]

_NOT_STARTED = Status("stopped", 0, 0)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One step of an ended run, with its float32 probabilities."""

    recipe: Recipe
    label: int  # What the victim made of the clean picture.
    frame: Frame
    picture: Picture
    final: bool  # The last step of a run that was not stopped.

    @classmethod
    def of(cls, recipe: Recipe, frame: Frame, predict: Predict, *, final: bool) -> "Outcome":
        picture = recipe.picture.changed_to(frame.image(recipe.picture.image))
        if not frame.checked:
            frame = replace(frame, probabilities=predict(recipe.victim, picture), checked=True)
        return cls(recipe, int(predict(recipe.victim, recipe.picture).argmax()), frame, picture, final)

    @property
    def image(self) -> Image.Image:
        return self.picture.image

    @property
    def goal(self) -> AnyGoal:
        return self.recipe.goal(self.label)

    @property
    def aimless(self) -> bool:
        return self.recipe.target == self.label

    @cached_property
    def judgement(self) -> Judgement:
        budget = self.recipe.attack.budget(self.recipe.arguments)
        return judge(self.recipe.picture.image, self.image, self.frame.probabilities, self.goal, budget)

    @property
    def succeeded(self) -> bool:
        return self.judgement.success


@dataclass(frozen=True)
class Reel:
    """The clean picture, and then the frames so far."""

    recipe: Recipe
    predict: Predict
    clean: Probabilities
    ticket: Ticket[Frame] | None
    status: Status

    @classmethod
    def of(cls, recipe: Recipe, ticket: Ticket[Frame] | None, predict: Predict) -> "Reel":
        clean = predict(recipe.victim, recipe.picture)
        return cls(recipe, predict, clean, ticket, ticket.ask() if ticket else _NOT_STARTED)

    @property
    def label(self) -> int:
        return int(self.clean.argmax())

    def frame(self, index: int) -> Frame | None:
        if self.ticket and index:
            return self.ticket.frame(index - 1)
        original = self.recipe.picture.image
        return Frame.of(Step(0, original, self.clean, checked=True, last=False), original)

    def judged(self, index: int) -> Outcome | None:
        """None until the run has ended, and for a frame that the server has let go."""
        if not (self.status.ended and self.status.frames) or (frame := self.frame(index)) is None:
            return None
        final = self.status.state == "finished" and index == self.status.frames
        return Outcome.of(self.recipe, frame, self.predict, final=final)

    def last(self) -> Outcome | None:
        """What the run came to. Conclusions are drawn from this, whichever step is being looked at."""
        return self.judged(self.status.frames)
