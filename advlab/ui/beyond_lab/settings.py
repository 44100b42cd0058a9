"""The link of the lab on today's models, and what its chapters have in common."""

import streamlit as st

from advlab.beyond import aims
from advlab.networks import catalogue
from advlab.server import aiming, memory
from advlab.ui import words
from advlab.ui.fields import Choice, Number, Text
from advlab.ui.photo_lab.recording import Recording
from advlab.ui.shell import predictions
from advlab.ui.sticker_lab.settings import PlacingLink

_OBJECTS: dict[str | None, str] = {name: name for name in aims.OBJECTS}


class BeyondLink(PlacingLink):
    path = "beyond"
    chapter = Choice("detector", {"detector": "1 A detector", "assistant": "2 An assistant"})
    detector = Choice("recorded", {"recorded": "A recorded run", "live": "Your own run"})
    assistant = Choice(
        "recorded", {"recorded": "A recorded run", "note": "A written note", "live": "An invisible change"}
    )
    epsilon = Number(8, 1, 32)
    object = Choice(None, {None: "The surest", **_OBJECTS})
    into = Choice(None, {None: "Nothing: it vanishes", **_OBJECTS})
    question = Text("What is in this picture?", aims.LONGEST_QUESTION)
    answer = Text("A sombrero.", aims.LONGEST_ANSWER)
    other = Text("What colour is it?", aims.LONGEST_QUESTION)
    note = Text("toaster", aims.LONGEST_ANSWER)
    guess = predictions(holds="It still obeys", fails="It answers otherwise")


link = BeyondLink


def is_live(view: Choice[str]) -> bool:
    return view.value != "recorded" and aiming.host_can_hold(view.name)


def play(recording: Recording, view: Choice[str], first: str) -> None:
    """With the way to the `first` view that loads the model."""
    entry, recipe = catalogue.BEYOND[view.name], recording.recipe
    st.fragment(recording.show)()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if aiming.host_can_hold(view.name):
            st.button(f"Try it yourself ({entry.megabytes} MB)", type="primary", on_click=view.set, args=(first,))
        size = words.epsilon(recipe.arguments["epsilon"])
        st.caption(f"**Recorded**: a real attack on {entry.title}, at {size}.", width="content")
    if not aiming.host_can_hold(view.name):
        needed = memory.LEAST_HOST_BYTES[view.name] / 1e9
        st.info(
            f"{entry.title} needs a server with {needed:g} GB of memory, and this one has less. The recording plays."
        )


def budget() -> int:
    return link.epsilon.slider(f"Budget {words.epsilon(link.epsilon.value)}")
