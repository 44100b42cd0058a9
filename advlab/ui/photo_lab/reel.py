"""A visitor's run as the scrubber counts it: the clean picture, and then the frames so far."""

from dataclasses import dataclass, replace

import numpy as np

from advlab.jobs import Status, Ticket
from advlab.photos.pixels import SIDE, ChangeSize, Probabilities
from advlab.ui import runs
from advlab.ui.components.scrubber import deflate
from advlab.ui.photo_lab.recipe import Frame, Outcome, Recipe

_NO_CHANGE = deflate(np.zeros((SIDE, SIDE, 3), np.uint8))
_NOT_STARTED = Status("stopped", 0, 0)


@dataclass(frozen=True)
class Reel:
    recipe: Recipe
    clean: Probabilities
    ticket: Ticket[Frame] | None
    status: Status

    @classmethod
    def of(cls, recipe: Recipe, run: runs.Run | None) -> "Reel":
        clean = recipe.subject.probabilities(recipe.picture)
        return cls(recipe, clean, run.ticket if run else None, run.ticket.ask() if run else _NOT_STARTED)

    @property
    def label(self) -> int:
        return int(self.clean.argmax())

    def frame(self, index: int) -> Frame | None:
        if self.ticket and index:
            return self.ticket.frame(index - 1)
        return Frame(0, _NO_CHANGE, self.clean, True, ChangeSize(0, 0), 0)

    def judged(self, index: int) -> Outcome | None:
        """None until the run has ended, and for a frame that the server has let go."""
        if not (self.status.ended and self.status.frames) or (frame := self.frame(index)) is None:
            return None
        picture = self.recipe.picture.changed_to(frame.image(self.recipe.picture.image))
        if not frame.checked:
            frame = replace(frame, probabilities=self.recipe.subject.probabilities(picture), checked=True)
        final = self.status.state == "finished" and index == self.status.frames
        return Outcome(self.recipe, self.label, frame, picture, final)

    def last(self) -> Outcome | None:
        """What the run came to. Conclusions are drawn from this, whichever step is being looked at."""
        return self.judged(self.status.frames)


def outcome_of(run: runs.Run | None) -> Outcome | None:
    return Reel.of(run.key, run).last() if run else None
