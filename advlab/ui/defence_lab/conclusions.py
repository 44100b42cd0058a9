"""What the defences lab concludes from an outcome."""

from typing import NamedTuple

from advlab.photos.labels import class_name
from advlab.photos.pixels import Probabilities
from advlab.ui import words
from advlab.ui.photo_lab.captions import Verdict
from advlab.ui.photo_lab.recipe import Outcome
from advlab.ui.photo_lab.subject import reading


def aimless(label: int) -> str:
    return f"The network says “{class_name(label)}” already, so there is nothing to defend. Choose another target."


class Unaware(NamedTuple):
    """An attack made without knowing of the defence, and the defended network's answers."""

    attack: Outcome
    clean: Probabilities
    attacked: Probabilities

    @property
    def got_through(self) -> bool:
        return self.attack.recipe.goal(self.attack.label).met(self.attacked)


def unaware(trial: Unaware, defence: str) -> Verdict:
    label, says, said = trial.attack.label, trial.attacked.argmax(), reading(trial.attacked)
    undefended = trial.attack.frame.probabilities
    if undefended.argmax() == label:
        return (
            f"This attack is too weak to need a defence: even without one, the answer is {reading(undefended)}.",
            "other",
        )
    if says == label:
        return f"Against an attacker who doesn't know of it, {defence} brings back {said}.", "true"
    if says == trial.clean.argmax():
        return (
            f"The attack is undone, but behind {defence} even the clean picture is not “{class_name(label)}”.",
            "other",
        )
    if trial.got_through:
        return f"Even an attacker who doesn't know of it gets past {defence}: {said}.", "target"
    if not trial.attack.succeeded:
        return f"This attack missed its target even undefended. Behind {defence} the answer is {said}.", "other"
    return f"Behind {defence} the attack misses its target, but the answer is still wrong: {said}.", "other"


def adaptive(outcome: Outcome, before: Unaware, how: str, guessed: str | None) -> str:
    if outcome.aimless:
        return "The defence alone makes the network say the target, so the attacker had nothing to do."
    if outcome.succeeded:
        truth = "falls"
        result = "The defence had not held in the first place." if before.got_through else "The defence fell."
    elif not outcome.final:
        truth, result = None, "This try was stopped before its end, so it shows nothing."
    elif not before.attack.succeeded:
        truth, result = None, "This try failed, but so does the same attack with no defence at all."
    else:
        truth, result = "holds", "This try failed, which proves nothing: a stronger one may not."
    return (
        words.mark_guess(guessed, truth)
        + f"{result} This **adaptive attacker** {how}. The verdict comes from the real defence."
    )


def detector(false_alarms: int, caught: int, adapted: int) -> str:
    price = (
        f"at the price of **{words.counted(false_alarms, 'false alarm')}**" if false_alarms else "with no false alarm"
    )
    return (
        f"this threshold catches **{words.counted(caught, 'unaware attack')}** {price}. Against an attacker who "
        f"aims at both copies at once, it catches **{adapted}**."
    )


def worst_case(name: str, reads: int, epsilon: int, wrong_from: int | None) -> str:
    if wrong_from is None:
        return f"{name} reads {reads} at every ε"
    since = f"from ε = {wrong_from}" if wrong_from else "even without an attack"
    return f"{name} reads {reads} at ε = {epsilon}, and is wrong {since}"


def depth(plain: float, adversarial: float) -> str:
    """From each network's accuracy under its own attack."""
    evidence = "The last column is evidence, not a proof."
    if plain >= 0.5:
        return f"At this ε even the plain network keeps half its digits or more. Raise ε to see it fall. {evidence}"
    if adversarial >= 0.5:
        return (
            "Depth alone is no defence. Adversarial training is one of the few that survive an attacker who knows "
            f"of it, but only up to about the ε it was trained for. {evidence}"
        )
    return f"Depth alone is no defence, and adversarial training fails too beyond the ε it was trained for. {evidence}"
