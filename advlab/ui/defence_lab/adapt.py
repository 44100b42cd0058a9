"""Chapter 1: put a defence in front of the network, then let the attacker know."""

from dataclasses import replace

import streamlit as st

from advlab.photos.defence_kinds import CONTEST, KINDS
from advlab.ui import frame, location, markup, runs, work
from advlab.ui.defence_lab import conclusions
from advlab.ui.defence_lab.settings import PHOTO_SET, attack_controls, measured
from advlab.ui.defence_lab.settings import DefencesLink as link
from advlab.ui.photo_lab import pictures, reel
from advlab.ui.photo_lab import settings as stop_sign
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.recipe import Outcome, Recipe
from advlab.ui.photo_lab.subject import Subject, defence_title, reading, top_bars


def show() -> None:
    side, stage = frame.controls_and_stage()
    with side:
        st.markdown("**Can't we just fix it?** Clean the picture before the network sees it.")
        picture = pictures.choose()
        kind = link.defence.select("Defence")
        strength = getattr(link, kind).slider(KINDS[kind].unit)
        recipe = _choose_attack(picture)
        defended = replace(recipe.subject, defence=(kind, strength))

    with stage, work.plain_failures("unaware"):
        with side:
            _price(picture, defended, kind)
        if (label := int(recipe.subject.probabilities(picture).argmax())) == recipe.target:
            st.info(conclusions.aimless(label))
            return
        attack = _attack(recipe, label)
        before = conclusions.Unaware(attack, defended.probabilities(picture), defended.probabilities(attack.picture))
        _compare(before, defence_title(kind))

        guessed = frame.guess(link.guess, "Will the defence hold once the attacker knows of it?")
        in_view = () if link.attack.value is not None else ("epsilon",)
        player = Player("adaptive", in_view, button="Let the attacker adapt", look="compact")
        if recipe.attack == "pgd" and recipe.total > 1:
            recipe = recipe.changed(steps=max(recipe.total, CONTEST["steps"]))
        if outcome := player.show(replace(recipe, subject=defended)):
            how = "simply asks the defended network" if recipe.attack == "query_attack" else KINDS[kind].adaptation
            st.markdown(conclusions.adaptive(outcome, before, how, guessed))


def _choose_attack(picture: pictures.Picture) -> Recipe:
    """This lab's own PGD, or an attack brought from the stop-sign lab, whose settings then go into the link."""
    if (brought := link.attack.value) is not None:
        recipe = stop_sign.recipe(picture, brought)
        st.caption(f"The attack is from the stop-sign lab. {_summary(recipe)}")
        st.button("Choose a target and ε here instead", on_click=link.attack.set, args=(None,), size="small")
        return recipe

    target, epsilon = attack_controls()
    left_at = location.current().visited.get(stop_sign.link.path, {})
    if runs.find(stop_sign.SLOT, last := stop_sign.recipe(picture, left_at)):
        st.button("Use my own attack", on_click=link.attack.set, args=(left_at,), size="small", help=_summary(last))
    return Recipe.of(picture, Subject(), "pgd", target=target, **CONTEST | {"epsilon": epsilon})


def _summary(recipe: Recipe) -> str:
    return f"{recipe.method} on {recipe.subject.title}, toward {recipe.aim}: {recipe.budget}."


def _attack(recipe: Recipe, label: int) -> Outcome:
    if (made := reel.outcome_of(runs.find(stop_sign.SLOT, recipe))) and made.final:
        return made
    last = work.result_of("unaware", recipe, recipe.result(), recipe.total, "Attacking the undefended network…")
    return Outcome(recipe, label, last, recipe.picture.changed_to(last.image(recipe.picture.image)), final=True)


def _compare(trial: conclusions.Unaware, defence: str) -> None:
    attack = trial.attack
    markup.verdict(*conclusions.unaware(trial, defence))
    answers = {"The attack, undefended": attack.frame.probabilities, f"The same file, behind {defence}": trial.attacked}
    markup.cards(
        [
            (title, attack.image, top_bars(found, attack.label, attack.recipe.target, 3))
            for title, found in answers.items()
        ],
        rem=6,
    )


def _price(picture: pictures.Picture, defended: Subject, kind: str) -> None:
    plain, behind = (subject.probabilities(picture) for subject in (Subject(defended.networks), defended))
    right, photos = measured()["right"], measured()["photos"]
    st.markdown(
        f"**The price.** On this clean picture the defence turns {reading(plain)} into {reading(behind)}. Over "
        f"{photos} {PHOTO_SET}, at strength {KINDS[kind].default}, ResNet-34 gets **{right[kind][0]}** right with it "
        f"and {right['none'][0]} without."
    )
