"""The controls of the attack, which steps 3 and 4 share."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from advlab.ui import words, work
from advlab.ui.fields import Field
from advlab.ui.photo_lab import settings
from advlab.ui.photo_lab.pictures import Picture
from advlab.ui.photo_lab.settings import StopSignLink as link
from advlab.ui.photo_lab.subject import Subject

IN_VIEW = ("epsilon", "step_size", "steps", "queries")


def target() -> None:
    link.target.select("Target", help="What the network should say. Type to search the classes.")


def budget() -> None:
    attacker = link.attacker.value
    if attacker == "smallest":
        link.search_steps.slider("Steps")
    elif attacker == "l2":
        link.length.slider("Length of the change (L2, 0–1 scale)", format="%g")
        link.steps.box("Steps")
    else:
        link.epsilon.slider(
            f"Budget {words.epsilon(link.epsilon.value)}",
            format="%g",
            help="The most that any colour of any pixel may change, in grey levels out of 255.",
        )
    if attacker == "query":
        link.queries.slider("Most queries")
    elif attacker == "pgd":
        with st.container(horizontal=True):
            link.step_size.box("Step size", format="%g")
            link.steps.box("Steps")


def carry_over() -> None:
    usable = link.attacker.value in settings.GRADIENT_STEPS
    link.transfer.toggle("**Make it carry over**", disabled=not usable)
    st.caption(
        "Adds momentum, random resizing and a logit loss, so that the attack fits no single network too well. "
        "The budget stays as it is."
        if usable
        else "This method can't use the switch: choose PGD or FGSM."
    )


def more(picture: Picture, *, with_switch: bool) -> None:
    """The settings that are folded away. Any of them that is changing the run is named beside the fold."""
    with st.expander("More settings", key="more settings", on_change="rerun") as section:
        if section.open:
            _more(picture, with_switch)
    if not section.open and (changed := _changed()):
        st.caption(f"In there: {', '.join(changed)}.")


def _changed() -> list[str]:
    stepped, networks = link.attacker.value in settings.GRADIENT_STEPS, settings.current_networks()
    notes = {
        Subject(networks).title: networks != (link.network.default,),
        "a random start": stepped and link.random_start.value,
        f"ending early at {link.confidence.value:.0%}": stepped and link.stop_early.value,
        f"seed {link.seed.value}": link.seed.value != link.seed.default,
    }
    return [note for note, applies in notes.items() if applies]


def _more(picture: Picture, with_switch: bool) -> None:
    st.caption("Presets, all of plain PGD. Textbook is ε = 0.5 and step size 0.02 in normalised units.")
    with st.container(horizontal=True, gap="xsmall"):
        for name, preset in settings.PRESETS.items():
            st.button(name, on_click=setter(settings.PLAIN | preset), size="small")

    st.caption("Choose the target for me")
    with work.plain_failures("shortcuts"), st.container(horizontal=True, gap="xsmall"):
        ranked = (-Subject(settings.current_networks()).probabilities(picture)).argsort().tolist()
        st.button("Runner-up", on_click=link.target.set, args=(ranked[1],), size="small")
        st.button("Random", on_click=lambda: link.target.set(random.choice(ranked[1:])), size="small")
        st.button("Least likely", on_click=link.target.set, args=(ranked[-1],), size="small")

    if link.network.select("Network") in settings.SMALL_NETWORKS:
        link.also.pills("Fool these at once, too", help="Their logits are averaged with the first network's.")
    else:
        st.caption("This network is too large to be attacked together with another.")
    if link.attacker.value in settings.GRADIENT_STEPS:
        if with_switch:
            carry_over()
        link.random_start.toggle("Random start")
        if link.stop_early.toggle("End early, once confident"):
            link.confidence.slider("Confidence")
    link.seed.box("Seed")


def setter(values: Mapping[Field[Any], Any]) -> Callable[[], None]:
    def apply() -> None:
        for field, value in values.items():
            field.set(value)

    return apply
