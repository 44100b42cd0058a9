"""The buttons and the scrubber of a run: what every attack on a photo is watched through."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import streamlit as st

from advlab.photos.images import png
from advlab.server.outcomes import Outcome, Reel
from advlab.server.recipes import Recipe
from advlab.server.worker import Status
from advlab.ui import runs, shell, work
from advlab.ui.components.scrubber import Scrubber, text
from advlab.ui.photo_lab import answers, captions

FIRST_FRAME_SECONDS = 0.25
AFTERMATH_SECONDS = 0.12
ATTACK = runs.Errand("Your attack is still running.", "Your attack has finished.")


@dataclass(frozen=True)
class Player:
    slot: str
    in_view: Collection[str]  # The arguments that the view has controls for. Advice names no others.
    button: str = "Attack"
    look: Literal["photo", "compact"] = "photo"
    errand: runs.Errand = ATTACK
    on_start: Callable[[], None] | None = None
    verdict: Callable[[Outcome, Collection[str]], captions.Verdict] = captions.verdict
    # Draws what follows the handle, once the run has ended. During a replay no one step is on show.
    details: Callable[[Reel, Outcome | None], None] | None = None

    def show(self, recipe: Recipe) -> Outcome | None:
        """Returns what the run for this recipe came to, if there is one and it has ended."""
        buttons = st.container(horizontal=True, vertical_alignment="center")
        with work.plain_failures(self.slot):
            with buttons:
                shell.main_button(self.button, self.slot, lambda: self._start(recipe))
            if run := runs.find(self.slot, recipe):
                run.on_show = True
            reel = _reel(recipe, run)
            status = reel.status
            stop = run.ticket.stop if run else None
            buttons.button("Stop", key=f"stop.{self.slot}", disabled=status.ended, on_click=stop)
            if self.look == "photo":
                buttons.caption(f"{recipe.victim.title} on {answers.device(recipe.victim)}", width="content")
            _watch(self, recipe, run, status.ended)

            last = reel.last()
            if status.error:
                st.error(status.error)
            elif last and not last.final:
                st.caption(f"Stopped after {last.frame.number} of {recipe.attack.counted(recipe.total)}.")
            return last
        return None

    def _start(self, recipe: Recipe) -> None:
        answers.download(recipe.victim)
        kind = f"{recipe.method} {recipe.victim}"
        ticket = runs.start(self.slot, recipe, recipe.frames(), recipe.total, kind, self.errand).ticket
        if self.on_start:
            self.on_start()
        if ticket.ask().state == "running":
            ticket.ask(patience=FIRST_FRAME_SECONDS)


@st.fragment
def _watch(player: Player, recipe: Recipe, run: runs.Run | None, had_ended: bool) -> None:
    """The only part of the page that is drawn again as frames arrive or the handle moves."""
    with work.plain_failures(f"{player.slot}_step"):
        reel = _reel(recipe, run)
        status = reel.status
        scrubber = Scrubber(f"scrubber.{player.slot}", (recipe, player.look, run and run.ticket.number))
        # The verdict goes out first, and the rest of the page follows at the scrubber's next ask.
        page_is_behind = status.ended and not had_ended
        if page_is_behind and scrubber.knows_the_end:
            st.rerun()

        # The last step is judged always, and another when the handle is let go on it.
        chosen = status.frames if scrubber.chosen is None else min(scrubber.chosen, status.frames)
        judged = {index: outcome for index in {status.frames, chosen} if (outcome := reel.judged(index))}
        scrubber.show(
            player.look,
            recipe.attack.nouns[0].capitalize(),
            np.asarray(recipe.picture.image),
            1 + status.frames,
            lambda index: _described(reel, index),
            png=(lambda index: _png(reel, index)) if judged else "There is no result yet.",
            poll_seconds=AFTERMATH_SECONDS * page_is_behind if status.ended else _poll_seconds(status),
            amended=[
                captions.describe(outcome.frame, recipe, reel.label, player.verdict(outcome, _in_view(player)))
                | {"index": index}
                for index, outcome in judged.items()
                if index
            ],
            notice=None if status.ended else _notice(status, recipe),
            curves=captions.curve_names(recipe, reel.label),
            span=recipe.total if recipe.attack.uses_gradient else 0,  # A search by queries mostly ends early.
        )
        if status.ended and status.frames and chosen not in judged:
            st.info(f"To save memory the server has let go of this step. Press “{player.button}” to make it again.")
        elif judged and player.details:
            player.details(reel, None if scrubber.replaying else judged[chosen])


def _reel(recipe: Recipe, run: runs.Run | None) -> Reel:
    return Reel.of(recipe, run.ticket if run else None, answers.probabilities)


def _in_view(player: Player) -> set[str]:
    return {*player.in_view, *["curves"] * (player.look == "photo")}


def _described(reel: Reel, index: int) -> dict[str, Any] | None:
    if (found := reel.frame(index)) is None:
        return None
    verdict = captions.UNJUDGED if index else captions.opening(found, reel.recipe)
    return captions.describe(found, reel.recipe, reel.label, verdict) | {"change": text(found.change)}


def _png(reel: Reel, index: int) -> tuple[str, bytes] | None:
    outcome = reel.judged(index)
    return (f"adversarial-step-{outcome.frame.number}.png", png(outcome.image)) if outcome else None


def _poll_seconds(status: Status) -> float:
    """Each ask takes a little from the attacks, so those far back in line or deep in a long run ask seldom."""
    if status.state == "waiting":
        return min(max(0.8 * status.wait_seconds, 0.25), 2)
    return max(min(status.steps_done / 60, 0.6, status.wait_seconds), 0.1)


def _notice(status: Status, recipe: Recipe) -> str:
    return work.place_in_line(status) if status.state == "waiting" else f"Attacking {recipe.victim.title}…"
