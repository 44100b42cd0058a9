"""Chapter 1: the car doesn't see the sign."""

from functools import cache

import numpy as np
import streamlit as st
from PIL import Image
from streamlit.delta_generator import DeltaGenerator

from advlab import ASSETS
from advlab.beyond import aims
from advlab.beyond.aims import PICTURES, Vanish
from advlab.networks.description import Probabilities
from advlab.photos.pixels import with_noise_like
from advlab.server.aiming import AimedRecipe, AimedVictim
from advlab.server.pictures import sample
from advlab.ui import charts, layout, markup, work
from advlab.ui.beyond_lab import settings
from advlab.ui.beyond_lab.narrators import OfDetector
from advlab.ui.beyond_lab.settings import link
from advlab.ui.photo_lab import answers, controls, pictures, recording
from advlab.ui.photo_lab.player import Player

FILE = ASSETS / "photos/detector_recording.npz"


def show() -> None:
    stage, side, notes = layout.bench(views=link.detector)
    if settings.is_live(link.detector):
        _live(stage, side, notes)
    else:
        played, narrator, noisy = recorded()
        with stage:
            settings.play(played, link.detector, "live")
        with notes:
            _control(narrator, with_noise_like(played.steps[0].image, played.steps[-1].image), noisy)
    notes.markdown(
        "**The car doesn't see the sign.** DETR (Carion et al., 2020) proposes a hundred boxes, and scores each for "
        f"{len(aims.OBJECTS)} classes or no object. The surest above {aims.SEEN:.0%} are drawn. The attack is PGD "
        f"as before, with a loss on those scores. It sees the picture at {PICTURES.takes}, small for it."
    )


@cache
def recorded() -> tuple[recording.Recording, OfDetector, Probabilities]:
    picture = sample("stop_sign", network=PICTURES)
    steps, notes = recording.load(FILE, picture.image)
    narrator = OfDetector(Vanish.of(aims.boxes(steps[0].probabilities), "stop sign"))
    recipe = AimedRecipe.toward(narrator.aim, picture, notes["epsilon"])
    return (
        recording.Recording(recipe, steps, narrator, narrator.verdict),
        narrator,
        np.array(notes["noise"], np.float32),
    )


def _live(stage: DeltaGenerator, side: DeltaGenerator, notes: DeltaGenerator) -> None:
    with side:
        picture = pictures.choose(PICTURES)
    with stage, work.plain_failures("detecting"):
        charts.import_pandas()
        seen = aims.boxes(answers.probabilities(AimedVictim.of(Vanish(None)), picture))
        if not seen:
            markup.verdict(
                "DETR sees none of its objects here. It knows people, vehicles, animals and household things."
            )
            markup.figures([markup.Figure(picture.image, "What it was shown")], 1, rem=16)
            return
        names = [box.name for box in seen]
        with side:
            name = link.object.select("Object", without=set(aims.OBJECTS) - set(names), filter_mode=None)
            if name and name not in names:
                st.caption(f"It sees no {name} here, so the surest object is attacked.")
            name = name if name in names else names[0]
            into, epsilon = link.into.select("Turn it into", without=[name]), settings.budget()
        narrator = OfDetector(Vanish.of(seen, name or "", None if into == name else into))
        recipe, in_view = (
            AimedRecipe.toward(narrator.aim, picture, epsilon),
            controls.with_room({"epsilon": link.epsilon}),
        )
        if outcome := Player("detector", in_view, verdict=narrator.verdict, narrator=narrator).show(recipe):
            noisy = picture.changed_to(with_noise_like(picture.image, outcome.image))
            reading = answers.probabilities(recipe.victim, noisy)
            with notes:
                _control(narrator, noisy.image, reading)


def _control(narrator: OfDetector, noisy: Image.Image, reading: Probabilities) -> None:
    st.markdown(narrator.control(reading))
    markup.cards([("", noisy, narrator.bars(reading))], rem=7)
