"""Step 1 of the sticker lab: drag a sticker about."""

from collections.abc import Iterator
from itertools import chain, islice, product

import numpy as np
import streamlit as st
from PIL import Image

from advlab.photos.pixels import SIDE, control_sticker, with_sticker
from advlab.ui import frame, markup, work
from advlab.ui.photo_lab import pictures
from advlab.ui.photo_lab.subject import Subject, reading, top_bars
from advlab.ui.sticker_lab import conclusions, settings
from advlab.ui.sticker_lab.settings import StickerLink as link
from advlab.ui.sticker_lab.stickers import Sticker

GRID = 5
TRIALS = 40

Marks = list[tuple[float, float, bool]]


def show() -> None:
    controls, board, answers = st.columns([3, 4, 4], gap="medium")
    with controls:
        picture, sticker = pictures.choose(), settings.choose_sticker()
        share = (sticker.image.width / SIDE) ** 2
        seen = "was learnt on it" if sticker.has_seen(picture) else "has **never seen** it"
        st.markdown(f"This **adversarial patch** covers {share:.0%} of the picture, and {seen}. Drag it about.")
        guessed = frame.guess(link.guess, "Where on the picture will it work?")
        summary = st.container()
        settings.save_and_load()
    subject, marks = Subject(), Marks()

    with answers, work.plain_failures("move"):
        label = int(subject.probabilities(picture).argmax())
        answer = subject.probabilities(sticker.on(picture, settings.centre()))
        markup.verdict(
            f"{subject.title} says {reading(answer)}.",
            markup.role_of(int(answer.argmax()), label, sticker.target),
        )
        markup.bars(top_bars(answer, label, sticker.target))
        for kind in ("plain", "random"):
            control = with_sticker(picture.image, control_sticker(kind, sticker.image.width), settings.centre())
            said = reading(subject.probabilities(picture.changed_to(control)))
            st.markdown(f"The control, a {kind} sticker of the same size here: {said}.")

        if guessed:
            survey = _survey(subject, picture.image, sticker)
            marks, fresh = work.result_of(
                "map", (picture, sticker), survey, GRID**2 + TRIALS, "Trying the sticker everywhere…"
            )
            hits = sum(hit for *_, hit in marks)
            summary.markdown(conclusions.survey(label, sticker.target, hits, len(marks), fresh, TRIALS, guessed))
    with board:
        settings.place(picture.image, sticker.image, marks=marks)


def _survey(subject: Subject, image: Image.Image, sticker: Sticker) -> Iterator[tuple[Marks, int] | None]:
    network = subject.build()
    from advlab.photos.stickers import fresh_scenes

    edge = sticker.image.width / SIDE / 2
    places = list(product(np.linspace(edge, 1 - edge, GRID).tolist(), repeat=2))
    scenes = (with_sticker(image, sticker.image, place) for place in places)
    hits = []
    for scene in chain(scenes, islice(fresh_scenes(network, image, sticker.image), TRIALS)):
        hits.append(bool(network.probabilities(scene).argmax() == sticker.target))
        yield None
    yield [(x, y, hit) for (x, y), hit in zip(places, hits, strict=False)], sum(hits[len(places) :])
