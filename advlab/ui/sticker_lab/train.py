"""Step 2 of the sticker lab: learn a sticker."""

from dataclasses import replace

import streamlit as st

from advlab.photos import samples
from advlab.photos.labels import class_name
from advlab.photos.pixels import control_sticker, sticker_side
from advlab.ui import frame, markup, runs
from advlab.ui.photo_lab import comparison, controls, pictures, reel, takeaway, transfer
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.recipe import Outcome, Recipe
from advlab.ui.photo_lab.subject import Subject
from advlab.ui.sticker_lab import settings, stickers
from advlab.ui.sticker_lab.settings import OWN
from advlab.ui.sticker_lab.settings import StickerLink as link


def _keep_if_finished(run: runs.Run) -> None:
    if (outcome := reel.outcome_of(run)) and outcome.final:
        OWN.set(stickers.learnt(outcome))


PLAYER = Player(
    settings.SLOT,
    ("steps", "area"),
    button="Train",
    errand=runs.Errand("Your sticker is still being trained.", "Your sticker is trained.", _keep_if_finished),
    on_start=lambda: link.sticker.set("own"),
    details=takeaway.show,
)


def show() -> None:
    side, stage = frame.controls_and_stage()
    with side:
        picture = pictures.choose()
        target = link.target.select("Target")
        board = st.container(width=230)
        area = link.area.slider("Share of the picture", format="percent")
        together = link.together.toggle("Learn on several pictures")
        if together:
            st.caption("This one, and every sample but the cat, which is kept to try the sticker on.")
        steps = link.steps.slider("Steps")

    recipe = Recipe.of(picture, Subject(), "sticker", target=target, area=area, centre=settings.centre(), steps=steps)
    if together:
        others = (pictures.sample(name) for name in samples.STICKER_LESSONS if name != picture.sample)
        recipe = replace(recipe, companions=tuple(others))
    with stage:
        outcome = PLAYER.show(recipe)
        _in_hand(outcome)
        if outcome:
            with st.expander("Does it carry over?", key="sticker transfer", on_change="rerun") as section:
                if section.open:
                    transfer.table(outcome, link.witnesses.pills("Networks to ask"), has_switch=False)
            comparison.show(recipe)
        st.caption(
            "Drag the grey square to place the sticker, and its corner to size it. At every update it is shifted, "
            "turned, scaled, lit and blurred at random, so it must work however it is seen."
        )
    with board:
        training = settings.is_training()
        settings.place(picture.image, control_sticker("plain", sticker_side(area)), sizing=True, locked=training)
        if training:
            st.caption("It stays put during training.")


def _in_hand(outcome: Outcome | None) -> None:
    own, made = OWN.value, outcome and stickers.learnt(outcome)
    with st.container(horizontal=True, vertical_alignment="center"):
        if own:
            with st.container(width=48):
                markup.figures([markup.Figure(own.image, "", alt="Your own sticker")], 1)
            st.markdown(f"**Your own** sticker aims for “{class_name(own.target)}”.", width="content")
            st.button("Move it about", on_click=controls.setter({link.sticker: "own", link.step: "move"}))
        if outcome and made and made != own:
            st.button(
                f"Keep the one from step {outcome.frame.number}" + " instead" * bool(own),
                on_click=OWN.set,
                args=(made,),
            )
    settings.save_and_load()
