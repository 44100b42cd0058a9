"""Step 3 of the stop-sign lab: the attack."""

import streamlit as st

from advlab.server.outcomes import Outcome, Reel
from advlab.ui import layout
from advlab.ui.photo_lab import comparison, conclusions, controls, saliency, settings, takeaway
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.settings import StopSignLink as link


def show() -> None:
    stage, side, notes = layout.bench()
    with side:
        picture = controls.picture()
        recipe = settings.current_recipe(picture)
        controls.target()
        if carrying := bool(recipe.arguments.get("transfer")):
            controls.carry_over()
        controls.budget()
        controls.more(picture, with_switch=not carrying)
        link.attacker.select("Method")
    with stage:
        outcome = Player(settings.SLOT, controls.in_view(), details=_details).show(recipe)
    with notes:
        if outcome:
            comparison.show(recipe)
        st.caption(conclusions.explanation(recipe))


def _details(reel: Reel, step: Outcome | None) -> None:
    saliency.show(step)
    takeaway.show(reel, step)
