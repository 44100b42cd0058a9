"""Step 3 of the stop-sign lab: the attack."""

import streamlit as st

from advlab.ui import frame
from advlab.ui.photo_lab import attention, comparison, conclusions, controls, pictures, settings, takeaway
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.recipe import Outcome
from advlab.ui.photo_lab.reel import Reel
from advlab.ui.photo_lab.settings import StopSignLink as link


def show() -> None:
    side, stage = frame.controls_and_stage()
    with side:
        picture = pictures.choose()
        recipe = settings.current_recipe(picture)
        controls.target()
        if carrying := bool(recipe.arguments.get("transfer")):
            controls.carry_over()
        controls.budget()
        controls.more(picture, with_switch=not carrying)
        link.attacker.select("Method")
    with stage:
        if Player(settings.SLOT, controls.IN_VIEW, details=_details).show(recipe):
            comparison.show(recipe)
        st.caption(conclusions.explanation(recipe))


def _details(reel: Reel, step: Outcome | None) -> None:
    attention.show(step)
    takeaway.show(reel, step)
