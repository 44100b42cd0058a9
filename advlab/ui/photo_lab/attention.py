"""Where the network looks, before and after an attack."""

from typing import TYPE_CHECKING, cast

import numpy as np
import streamlit as st
from PIL import Image, ImageOps

from advlab import photos
from advlab.photos.labels import class_name
from advlab.ui import markup, theme
from advlab.ui.photo_lab.pictures import Picture
from advlab.ui.photo_lab.recipe import Outcome
from advlab.ui.photo_lab.subject import Subject

if TYPE_CHECKING:
    from advlab.photos.loading import Pretrained
    from advlab.photos.network import Network


def show(step: Outcome | None) -> None:
    with st.expander("Where the network looks", key="attention", on_change="rerun") as section:
        if not section.open:
            return
        if step is None:
            st.caption("Pause the replay to see the maps of a step.")
            return
        subject = Subject(step.recipe.subject.networks[:1])
        before = _figures(subject, step.recipe.picture, "before", theme.TRUE)
        after = _figures(subject, step.picture, f"at {step.recipe.nouns[0]} {step.frame.number}", theme.TARGET)
        markup.figures([before[0], after[0], before[1], after[1]], 4, phone=2)
        st.caption(
            f"**Grad-CAM** lights the regions whose features in {subject.title} speak for its answer. The **input "
            "gradient** shows the single pixels that sway that answer most. Each map has its own scale."
        )


def _figures(subject: Subject, picture: Picture, when: str, colour: str) -> list[markup.Figure]:
    image = picture.image

    def maps(network: "Network") -> tuple[int, list[Image.Image]]:
        found = photos.attention(cast("Pretrained", network), image)
        return found.index, [
            Image.fromarray((255 * heat).astype(np.uint8)) for heat in (found.grad_cam, found.input_gradient)
        ]

    index, (regions, pixels) = subject.ask(("attention", picture), maps)
    lit = Image.composite(image, image.point(lambda level: level // 6), regions)
    return [
        markup.Figure(lit, f"Grad-CAM {when}: {class_name(index)}"),
        markup.Figure(ImageOps.colorize(pixels, "black", "white", colour), f"Input gradient {when}"),
    ]
