"""The controls of each kind of challenge, and the judging of a try."""

from dataclasses import replace
from typing import Any

import streamlit as st

from advlab.challenges.tasks import LENGTH, PIXELS, TASKS, DigitTask, PhotoTask
from advlab.networks.description import Probabilities
from advlab.server.outcomes import Outcome, Reel
from advlab.server.pictures import sample
from advlab.server.recipes import MOST_STEPS, Recipe
from advlab.server.victims import Victim
from advlab.ui import layout, markup, runs, shell
from advlab.ui.challenges import conclusions, progress
from advlab.ui.digit_lab.settings import DIGITS, METHODS
from advlab.ui.fields import Choice, Flag, Number
from advlab.ui.links import Link
from advlab.ui.photo_lab import answers, controls
from advlab.ui.photo_lab.player import Player


class ChallengesLink(Link):
    path = "challenges"
    challenge = Choice("flip", {name: f"{number} {task.title}" for number, (name, task) in enumerate(TASKS.items(), 1)})
    method = Choice("gradient", {name: title for name, title in METHODS.items() if name != "optimal"})
    aim = Choice(None, {None: "Any other digit", **DIGITS})
    digit_epsilon = Number(30, 0, 255)
    pixels = Number(3, 1, 40)
    epsilon = Number(8, 1, 64)
    length = Number(2.0, 0.1, 10.0, 0.05)
    step_size = Number(1.0, 0.01, 16.0, 0.05)
    steps = Number(5, 1, MOST_STEPS)
    transfer = Flag(False)
    adapt = Flag(False)


link = ChallengesLink


def show(name: str) -> None:
    task = TASKS[name]
    if isinstance(task, DigitTask):
        _digit(name, task)
    else:
        _photo(name, task)


def _digit(name: str, task: DigitTask) -> None:
    stage, digit = layout.bench(task.brief).stage, task.digit
    seen, side = stage.columns([3, 2], gap="medium")
    with side, st.container(horizontal=True, vertical_alignment="bottom", key="try"):
        method = "jsma" if task.unit == PIXELS else link.method.select("Method")
        aim = task.target
        if aim is None and method != "noise":
            aim = link.aim.select("Aim at", without=(digit.label,))
        aim = None if aim == digit.label else aim
        if task.unit == PIXELS:
            result = digit.saliency_frames(link.pixels.slider("Most pixels, chosen by JSMA"), aim)[-1]
        else:
            result = digit.frames(method, link.digit_epsilon.box("Budget ε"), aim)[-1]
        score = task.judged(result)
        checked = shell.request("Check", (name, result.tobytes()), lambda: progress.record(name, score))
    with seen:
        if checked and name in progress.SCORES.value:  # Or they have been cleared since.
            markup.verdict(*conclusions.digit(task, int(digit.lab.predict(result)[0]), score))
        else:
            markup.verdict(f"The model reads the original as {digit.prediction}. Press “Check” to score your try.")
        shown = [
            markup.Figure(markup.digit_image(digit.image), "Original"),
            markup.Figure(markup.digit_image(result), "Your try"),
        ]
        markup.figures(shown, 2, rem=32)


def _photo(name: str, task: PhotoTask) -> None:
    stage, side, _ = layout.bench(task.brief)
    in_view: dict[str, Number[Any]] = {"steps": link.steps, "step_size": link.step_size}
    if not task.budget:
        in_view["epsilon"] = link.length if task.unit == LENGTH else link.epsilon
    with side:
        recipe = Recipe.of(sample(task.picture), Victim(), "l2" if task.unit == LENGTH else "pgd", target=task.target)
        if task.unit == LENGTH:
            recipe = recipe.changed(epsilon=link.length.box("Length of the change", format="%g"))
        else:
            epsilon = task.budget.size if task.budget else link.epsilon.slider("Budget ε")
            recipe = recipe.changed(epsilon=epsilon, step_size=link.step_size.box("Step size", format="%g"))
        recipe = recipe.changed(steps=link.steps.box("Steps"))
        st.caption("The last step is scored. After a run you may also scrub back to an earlier one, and hand that in.")

    player_place = stage.container()
    with stage:
        if task.judge.networks != recipe.victim.networks:
            recipe = recipe.changed(transfer=link.transfer.toggle("Make it carry over"))
        if task.judge.defence and link.adapt.toggle("Adapt to the defence"):
            recipe = replace(recipe, victim=task.judge)
        if task.judge != recipe.victim:
            st.caption(f"The bars are {recipe.victim.title}'s, which you attack. The verdict is {task.judge.title}'s.")

    slot = f"challenge-{name}"
    if name not in progress.SCORES.value and any(not run.errand and run.ticket.ask().frames for run in runs.made(slot)):
        runs.forget(slot)  # The scores have been cleared, in this tab or another.

    def on_end(run: runs.Run) -> None:
        if last := answers.outcome_of(run):
            progress.record(name, _judge(task, last)[1])

    def offer(_: Reel, step: Outcome | None) -> None:
        score = _judge(task, step)[1] if step and not step.final else None
        if step and progress.is_better(name, score) and st.button(f"Hand in step {step.frame.number}"):
            progress.record(name, score)
            st.rerun()

    with player_place:
        Player(
            slot,
            controls.with_room(in_view),
            button="Check",
            look="compact",
            errand=runs.Errand("Your try is still running.", f"Your try at “{task.title}” has been scored.", on_end),
            verdict=lambda step, in_view: conclusions.photo(task, step, *_judge(task, step), in_view),
            details=offer,
        ).show(recipe)


def _judge(task: PhotoTask, step: Outcome) -> tuple[Probabilities, float | None]:
    return answers.probabilities(task.judge, step.picture), task.judged(step.picture, answers.probabilities)
