"""Chapter 1: put a defence in front of the network, then let the attacker know."""

from dataclasses import replace

import streamlit as st

from advlab.photos.defence_table import DEFENCES, SCORING_ATTACK
from advlab.server.outcomes import Outcome
from advlab.server.pictures import Picture
from advlab.server.recipes import Recipe
from advlab.server.victims import Victim
from advlab.ui import layout, location, markup, runs, shell, work
from advlab.ui.defence_lab import conclusions, settings
from advlab.ui.defence_lab.settings import PHOTO_SET, STRENGTHS, attack_controls, measured
from advlab.ui.defence_lab.settings import DefencesLink as link
from advlab.ui.photo_lab import answers, controls, pictures
from advlab.ui.photo_lab import settings as stop_sign
from advlab.ui.photo_lab.captions import says, top_bars
from advlab.ui.photo_lab.player import Player


def show() -> None:
    stage, side, notes = layout.bench("Can't we just clean the picture first?")
    with side:
        victim = settings.victim() if link.attack.value is None else stop_sign.victim(link.attack.value)
        kind = link.defence.select("Defence")
        strength = STRENGTHS[kind].slider(DEFENCES[kind].unit)
        picture = pictures.choose(victim.description)
        recipe = _choose_attack(picture)
        defended = replace(recipe.victim, defence=(kind, strength))

    with stage, work.plain_failures("unaware"):
        with notes:
            _price(picture, defended, kind)
        if (label := answers.label(victim, picture)) == recipe.target:
            st.info(conclusions.aimless(victim.name(label)))
            return
        attack = _attack(recipe)
        before = conclusions.Unaware(
            attack, answers.probabilities(defended, picture), answers.probabilities(defended, attack.picture)
        )
        unaware, adaptive = st.columns(2)
        with unaware:
            _compare(before, DEFENCES[kind].name)
            question = f"Will {DEFENCES[kind].name} hold once the attacker knows of it?"
            guessed = shell.guess(link.guess, question, (recipe, defended))

        in_view = controls.with_room({} if link.attack.value is not None else {"epsilon": link.photo_epsilon})
        player = Player("adaptive", in_view, button="Let the attacker adapt", look="compact")
        if "steps" in recipe.attack.settings:
            recipe = recipe.changed(steps=max(recipe.total, SCORING_ATTACK["steps"]))
        with adaptive:
            outcome = player.show(replace(recipe, victim=defended))
        if outcome:
            how = DEFENCES[kind].adaptation if recipe.attack.uses_gradient else "simply asks the defended network"
            st.markdown(conclusions.adaptive(outcome, before, how, guessed))


def _choose_attack(picture: Picture) -> Recipe:
    """This lab's own PGD, or an attack brought from the stop-sign lab, whose settings then go into the link."""
    if (brought := link.attack.value) is not None:
        recipe = stop_sign.recipe(picture, brought)
        st.caption(f"The attack is from the stop-sign lab. {_summary(recipe)}")
        st.button("Choose a target and ε here instead", on_click=link.attack.set, args=(None,), size="small")
        return recipe

    target, epsilon = attack_controls()
    left_at = location.current().visited.get(stop_sign.link.path, {})
    last = stop_sign.recipe(pictures.current(stop_sign.victim(left_at).description), left_at)
    if runs.find(stop_sign.SLOT, last):
        st.button("Use my own attack", on_click=link.attack.set, args=(left_at,), size="small", help=_summary(last))
    return Recipe.of(picture, settings.victim(), "pgd", target=target, **SCORING_ATTACK | {"epsilon": epsilon})


def _summary(recipe: Recipe) -> str:
    return f"{recipe.attack.title} on {recipe.victim.title}, toward {recipe.aim}: {recipe.means}."


def _attack(recipe: Recipe) -> Outcome:
    if (made := answers.outcome_of(runs.find(stop_sign.SLOT, recipe))) and made.final:
        return made
    last = work.result_of("unaware", recipe, recipe.result(), recipe.total, "Attacking the undefended network…")
    return Outcome.of(recipe, last, answers.probabilities, final=True)


def _compare(trial: conclusions.Unaware, defence: str) -> None:
    attack, victim = trial.attack, trial.attack.recipe.victim
    markup.verdict(*conclusions.unaware(trial, defence))
    plain, behind = (
        top_bars(victim, found, attack.label, attack.recipe.target, 2)
        for found in (attack.frame.probabilities, trial.attacked)
    )
    markup.cards([("", attack.image, ["Undefended", *plain, f"Behind {defence}", *behind])])


def _price(picture: Picture, defended: Victim, kind: str) -> None:
    plain, behind = (answers.probabilities(victim, picture) for victim in (Victim(defended.networks), defended))
    price = (
        f"**The price.** On this clean picture the defence turns {says(defended, plain)} into {says(defended, behind)}."
    )
    if kind in (right := measured()["right"]):
        price += (
            f" Over {measured()['photos']} {PHOTO_SET}, at strength {DEFENCES[kind].default}, ResNet-34 gets "
            f"**{right[kind][0]}** right with it and {right['none'][0]} without."
        )
    st.markdown(price)
