"""Steps 1 and 2 of the stop-sign lab: the clean picture, and what noise does to it."""

import streamlit as st
from PIL import Image

from advlab.photos import images, samples
from advlab.photos.labels import STREET_SIGN
from advlab.photos.pixels import SIDE, with_noise, with_noise_like
from advlab.ui import frame, markup, runs, work
from advlab.ui.photo_lab import conclusions, pictures, reel, settings
from advlab.ui.photo_lab.settings import StopSignLink as link
from advlab.ui.photo_lab.subject import Subject, reading, top_bars


def look() -> None:
    controls, stage = frame.controls_and_stage()
    with controls:
        picture = pictures.choose(camera=True)
        subject = Subject((link.network.select("Network"),))
        st.caption(
            f"{images.FORMAT_NAMES}, up to {images.MAX_MEGABYTES} MB. It is resized to {SIDE}×{SIDE}, as the "
            "networks need, and kept only until this tab is closed."
        )
    with stage, work.plain_failures("look"):
        clean = subject.probabilities(picture)
        label = int(clean.argmax())
        markup.verdict(f"{subject.title} says {reading(clean)}.", "true")
        markup.cards([("What the network sees", picture.image, top_bars(clean, label, None))])
        notes = [samples.SAMPLES[picture.sample].credit if picture.sample else ""]
        notes.append(
            f"The network runs on {subject.device()}, and must choose among ImageNet's {len(clean):,} classes."
        )
        if label == STREET_SIGN:
            notes.append("There is none for a stop sign: “street sign” is the nearest.")
        st.caption(" ".join(notes))

        others = [
            Subject((name,)) for name in link.witnesses.pills("Ask other networks") if name != subject.networks[0]
        ]
        for other in others:
            st.markdown(f"{other.title} says {reading(other.probabilities(picture))}.")


def noise() -> None:
    controls, stage = frame.controls_and_stage()
    with controls:
        picture = pictures.choose()
        strength = link.noise.slider("Noise, in grey levels")
        st.caption(
            f"Each colour of each pixel goes up or down by {strength} ({strength / 255:.3f} on a 0–1 scale) at random."
        )
        subject = Subject((link.network.select("Network"),))
    with stage, work.plain_failures("noise"):
        clean = subject.probabilities(picture)
        label = int(clean.argmax())
        question = f"{subject.title} says {reading(clean)}. What if every pixel changes by {strength} at random?"
        if (guessed := frame.guess(link.guess, question)) is None:
            markup.cards([("The clean picture", picture.image, top_bars(clean, label, None))])
            return

        noisy, grey = picture.changed_to(with_noise(picture.image, strength)), Image.new("RGB", (SIDE, SIDE), "grey")
        shown = {
            "The picture with noise": noisy,
            "The noise alone, on grey": picture.changed_to(with_noise(grey, strength)),
        }
        cards = [
            (title, one.image, top_bars(subject.probabilities(one), label, None, 4)) for title, one in shown.items()
        ]
        control_says = None
        if attack := reel.outcome_of(runs.find(settings.SLOT, recipe := settings.current_recipe(picture))):
            control = picture.changed_to(with_noise_like(picture.image, attack.image))
            control_says = int(recipe.subject.probabilities(control).argmax())
            shown = {
                f"Your attack on {recipe.subject.title}: {recipe.budget}": attack.picture,
                "The control: noise as large as that attack": control,
            }
            for title, one in shown.items():
                answer = recipe.subject.probabilities(one)
                cards.append((title, one.image, top_bars(answer, attack.label, recipe.target, 4)))

        after = subject.probabilities(noisy)
        stays = bool(after.argmax() == label)
        markup.verdict(
            f"With noise of {strength}, {subject.title} {'still' if stays else 'now'} says {reading(after)}.",
            "true" if stays else "other",
        )
        markup.cards(cards)
        st.markdown(f"{conclusions.noise(strength, stays, guessed)} {conclusions.control(attack, control_says)}")
