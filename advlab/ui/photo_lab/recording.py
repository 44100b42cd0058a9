"""The stop sign's default attack, from frames that were recorded. Showing it needs no torch."""

from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from advlab import ASSETS
from advlab.networks.imagenet import SOMBRERO
from advlab.photos.steps import Step
from advlab.server.frames import Frame
from advlab.server.outcomes import Outcome
from advlab.server.pictures import sample
from advlab.server.recipes import Recipe
from advlab.server.victims import Victim
from advlab.ui.components.scrubber import Scrubber
from advlab.ui.photo_lab import captions

# `changes` from the step before, modulo 256, and float32 `probabilities`. Both begin at the clean picture.
FILE = ASSETS / "photos/recording.npz"


def recipe() -> Recipe:
    return Recipe.of(sample("stop_sign"), Victim(), "pgd", target=SOMBRERO, epsilon=8, step_size=1, steps=10)


def steps() -> list[Step]:
    with np.load(FILE) as saved:
        pictures = np.asarray(recipe().picture.image) + saved["changes"].cumsum(0, dtype=np.uint8)
        pairs = enumerate(zip(pictures, saved["probabilities"], strict=True))
    return [Step(number, Image.fromarray(picture), found, checked=True) for number, (picture, found) in pairs]


@cache
def _described() -> list[dict[str, Any]]:
    attack, recorded, described, latest = recipe(), steps(), [], None
    label = int(recorded[0].probabilities.argmax())
    for step in recorded:
        frame = Frame.of(step, attack.picture.image, after=latest)
        outcome = Outcome(attack, label, frame, attack.picture.changed_to(step.image), final=False)
        verdict = captions.verdict(outcome, ()) if step.number else captions.opening(frame, attack)
        described.append(captions.with_change(frame, attack, label, verdict))
        latest = (frame, step.image)
    return described


def show() -> None:
    attack, frames = recipe(), _described()
    original = np.asarray(attack.picture.image)
    Scrubber("scrubber.recording", "recording").show(
        "photo", "Step", original, len(frames), frames.__getitem__, span=attack.total, recording=True
    )
