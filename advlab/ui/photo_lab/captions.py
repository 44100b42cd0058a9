"""A frame in words and bars, as the scrubber shows it."""

from collections.abc import Collection
from typing import Any, Protocol

import numpy as np

from advlab.networks.description import Probabilities
from advlab.photos.pixels import ChangeSize
from advlab.server.frames import Frame
from advlab.server.outcomes import Outcome
from advlab.server.recipes import Recipe
from advlab.server.victims import Victim
from advlab.ui import markup, words

Verdict = tuple[str, str]  # The words, and the role that colours them.
NO_GRADIENT = "No pixel moved, since this network gives no gradient. That is no sign that it is robust."
UNJUDGED = ("Quick estimates. Let go of the handle, or pause, for a verdict.", "other")


def says(victim: Victim, probabilities: Probabilities) -> str:
    return f"“{victim.name(int(probabilities.argmax()))}” ({words.probability(probabilities.max())})"


def top_bars(
    victim: Victim, probabilities: Probabilities, label: int, target: int | None, count: int = 5
) -> list[markup.Bar]:
    top = (-probabilities).argsort()[:count].tolist()
    return [markup.bar(victim.name(k), probabilities[k], markup.role_of(k, label, target)) for k in top]


def outcome_cell(
    victim: Victim, probabilities: Probabilities, label: int, target: int | None, right: str = "still right"
) -> markup.Cell:
    top, said = int(probabilities.argmax()), says(victim, probabilities)
    if top == label:
        return markup.Cell(f"● {right}", said, "true")
    if top == target:
        return markup.Cell("◆ the chosen target", said, "target")
    return markup.Cell("× wrong", said, "wrong")


def amplification(size: ChangeSize) -> int:
    return max(127 // max(size.largest, 1), 1)


class Narrator(Protocol):
    """How a kind of model's answers are shown. This module is the classifiers'."""

    def answer_at(self, frame: Frame, recipe: Recipe, label: int) -> dict[str, Any]:
        """Its `bars`, its two `curves`, and any `boxes` or `caption`."""

    def curve_names(self, recipe: Recipe, label: int) -> list[str]: ...

    def opening(self, clean: Frame, recipe: Recipe) -> Verdict: ...

    def passing(self, frame: Frame, recipe: Recipe) -> Verdict:
        """Of a step that the handle only passes over."""


def passing(frame: Frame, recipe: Recipe) -> Verdict:
    return UNJUDGED


def answer_at(frame: Frame, recipe: Recipe, label: int) -> dict[str, Any]:
    probabilities = frame.probabilities
    rival = np.delete(probabilities, label).max() if recipe.target is None else probabilities[recipe.target]
    return {
        "bars": top_bars(recipe.victim, probabilities, label, recipe.target),
        "curves": [round(float(probabilities[label]), 4), round(float(rival), 4)],
    }


def describe(narrator: Narrator, frame: Frame, recipe: Recipe, label: int, verdict: Verdict) -> dict[str, Any]:
    gain = amplification(frame.size)
    return {
        "x": frame.number,
        "caption": f"{recipe.attack.nouns[0].capitalize()} {frame.number} of {recipe.total}",
        "gain": gain,
        "gainText": f"The change × {gain}" if frame.size.largest else "No change",
        "facts": size_text(frame.size),
        "verdict": verdict,
        **narrator.answer_at(frame, recipe, label),
    }


def change_of(frame: Frame) -> dict[str, Any]:
    return {"change": frame.change, "follows": frame.previous is not None}


def curve_names(recipe: Recipe, label: int) -> list[str]:
    rival = "likeliest other class" if recipe.target is None else recipe.victim.name(recipe.target)
    return [f"● {recipe.victim.name(label)}", f"◆ {rival}"]


def size_text(size: ChangeSize) -> str:
    if not size.largest:
        return "No pixel has changed."
    return (
        f"Largest change (L∞) {size.largest}/255 = {size.largest / 255:.3f} · "
        f"length (L2, 0–1 scale) {size.length:.2f} · PSNR {size.psnr:.1f} dB"
    )


def opening(clean: Frame, recipe: Recipe) -> Verdict:
    said = f"{recipe.victim.title} says {says(recipe.victim, clean.probabilities)}."
    if recipe.target == clean.probabilities.argmax():
        return f"{said} That is the target already: choose another.", "true"
    aim = "anything else" if recipe.target is None else f"“{recipe.victim.name(recipe.target)}”"
    return f"{said} Can it be made to say {aim}?", "true"


def verdict(outcome: Outcome, in_view: Collection[str]) -> Verdict:
    """Of a step judged in float32. A failure at the end gets advice."""
    recipe, probabilities = outcome.recipe, outcome.frame.probabilities
    who, said = recipe.victim.title, says(recipe.victim, probabilities)
    if outcome.aimless:
        return f"{who} says {said}. That was its answer before the attack: choose another target.", "true"
    if not outcome.judgement.within_budget:
        return f"This picture is beyond the budget, so it does not count. {who} says {said}.", "other"
    if outcome.succeeded:
        return f"Fooled: {who} says {said}.", "target"
    failure = (
        f" The attack failed. {advice(recipe, in_view, moved=bool(outcome.frame.size.largest))}".rstrip()
        if outcome.final
        else ""
    )
    if probabilities.argmax() == outcome.label:
        return f"Not fooled: {who} still says {said}.{failure}", "true"
    return f"Not the target: {who} says {said}.{failure}", "other"


def advice(recipe: Recipe, in_view: Collection[str], *, moved: bool = True) -> str:
    """What to try after a failure, with what is `in_view`: controls, by their arguments' names, and "curves"."""
    given = recipe.arguments
    epsilon, l2 = given.get("epsilon"), recipe.attack.norm == "l2"
    if "epsilon" in in_view and epsilon is not None and epsilon < 1 and not l2:
        return "An 8-bit picture can't change by less than one grey level: raise ε to 1 or more."
    if not moved and recipe.attack.uses_gradient and epsilon != 0:
        return NO_GRADIENT
    if epsilon and "steps" in given and "steps" in in_view:
        if given["steps"] == 1:
            return f"A single step is crude: take several smaller ones{' with PGD' * ('steps' in recipe.attack.fixed)}."
        if "step_size" in in_view and (reach := given.get("step_size", np.inf) * given["steps"]) < given["epsilon"]:
            return f"These steps add up to only {reach:g} of ε = {epsilon:g}: take more, or larger ones."

    remedies = {
        "steps": "more steps",
        "queries": "more queries",
        "epsilon": "a greater length" if l2 else "a larger ε",
        "area": "a larger sticker",
    }
    tries = " or ".join(remedy for name, remedy in remedies.items() if name in given and name in in_view)
    sentences = [f"Try {tries}."] if tries else []
    if "step_size" in given and {"curves", "step_size"} <= set(in_view):
        sentences.append("If the curves zigzag, try a smaller step size.")
    if "queries" in given and "queries" in in_view and recipe.target is not None:
        sentences.append("A chosen target takes far more queries than any wrong class.")
    return " ".join(sentences)
