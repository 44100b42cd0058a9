"""The controls of each kind of challenge, and the judging of a try."""

import streamlit as st

from advlab.photos.pixels import Probabilities
from advlab.ui import frame, markup, runs
from advlab.ui.challenges import conclusions, progress
from advlab.ui.challenges.tasks import LENGTH, PIXELS, TASKS, VALUES, DigitTask, PhotoTask
from advlab.ui.digit_lab.settings import DIGITS, METHODS
from advlab.ui.fields import Choice, Flag, Number
from advlab.ui.links import Link
from advlab.ui.photo_lab import pictures, reel
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.recipe import MOST_STEPS, Outcome, Recipe
from advlab.ui.photo_lab.subject import Subject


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
    st.subheader(task.brief, anchor=False)
    if isinstance(task, DigitTask):
        _digit(name, task)
    else:
        _photo(name, task)


def _digit(name: str, task: DigitTask) -> None:
    controls, stage = frame.controls_and_stage()
    digit = task.digit
    with controls:
        method = "jsma" if task.unit == PIXELS else link.method.select("Method")
        aim = task.target
        if aim is None and method != "noise":
            aim = link.aim.select("Aim at", without=(digit.label,))
        aim = None if aim == digit.label else aim
        if task.unit == PIXELS:
            result = digit.saliency_frames(link.pixels.slider("Most pixels, chosen by JSMA"), aim)[-1]
        else:
            result = digit.frames(method, link.digit_epsilon.box("Budget ε"), aim)[-1]
        readings = digit.lab.predict(result)
        score = task.score(result) if digit.won(readings, task.target)[0] else None
        checked = frame.request("Check", (name, result.tobytes()), lambda: progress.record(name, score))
    with stage:
        shown = [
            markup.Figure(markup.digit_image(digit.image), "Original"),
            markup.Figure(markup.digit_image(result), "Your try"),
        ]
        markup.figures(shown, 2, rem=26)
        if checked:
            markup.verdict(*conclusions.digit(task, int(readings[0]), score))


def _photo(name: str, task: PhotoTask) -> None:
    controls, stage = frame.controls_and_stage()
    with controls:
        recipe = Recipe.of(pictures.sample(task.picture), Subject(), "pgd", target=task.target)
        if task.unit == LENGTH:
            recipe = recipe.changed(norm="l2", epsilon=link.length.box("Length of the change", format="%g"))
        else:
            epsilon = 1 if task.unit == VALUES else link.epsilon.slider("Budget ε")
            recipe = recipe.changed(epsilon=epsilon, step_size=link.step_size.box("Step size", format="%g"))
        recipe = recipe.changed(steps=link.steps.box("Steps"))
        if task.judge.networks != recipe.subject.networks:
            recipe = recipe.changed(transfer=link.transfer.toggle("Make it carry over"))
        if task.judge.defence and link.adapt.toggle("Adapt to the defence"):
            recipe = Recipe(recipe.picture, task.judge, recipe.attack, recipe.pairs)
        st.caption("The last step is scored. After a run you may also scrub back to an earlier one, and hand that in.")

    def on_end(run: runs.Run) -> None:
        if last := reel.outcome_of(run):
            progress.record(name, _judge(task, last)[1])

    def offer(_: reel.Reel, step: Outcome | None) -> None:
        score = _judge(task, step)[1] if step and not step.final else None
        if step and progress.is_better(name, score) and st.button(f"Hand in step {step.frame.number}"):
            progress.record(name, score)
            st.rerun()

    with stage:
        Player(
            "challenge",
            ("steps", "step_size") if task.unit == VALUES else ("steps", "step_size", "epsilon"),
            button="Check",
            look="compact",
            errand=runs.Errand("Your try is still running.", f"Your try at “{task.title}” has been scored.", on_end),
            verdict=lambda step, in_view: conclusions.photo(task, step, *_judge(task, step), in_view),
            details=offer,
        ).show(recipe)


def _judge(task: PhotoTask, step: Outcome) -> tuple[Probabilities, float | None]:
    clean, answer = map(task.judge.probabilities, (step.recipe.picture, step.picture))
    return answer, task.score(step.image) if step.recipe.goal(int(clean.argmax())).met(answer) else None
