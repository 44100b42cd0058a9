"""Step 4 of the stop-sign lab: does an attack on one network fool the others?"""

import streamlit as st

from advlab.photos import catalogue
from advlab.photos.pixels import with_noise_like
from advlab.ui import frame, markup, work
from advlab.ui.photo_lab import conclusions, controls, pictures, settings
from advlab.ui.photo_lab.player import Player
from advlab.ui.photo_lab.recipe import Outcome
from advlab.ui.photo_lab.settings import StopSignLink as link
from advlab.ui.photo_lab.subject import Subject, outcome_cell


def show() -> None:
    side, stage = frame.controls_and_stage()
    with side:
        picture = pictures.choose()
        controls.carry_over()
        witnesses = link.witnesses.pills("Networks to ask")
        controls.budget()
        if link.attacker.value == "pgd" and any(field.value < least for field, least in settings.STRONG.items()):
            strong = "Use ε = {:g}, step size {:g} and {} steps".format(*settings.STRONG.values())
            st.button(strong, on_click=controls.setter(settings.STRONG), size="small")
        controls.target()
        link.attacker.select("Method")
        controls.more(picture, with_switch=False)
    with stage:
        if outcome := Player(settings.SLOT, controls.IN_VIEW, look="compact").show(settings.current_recipe(picture)):
            table(outcome, witnesses, has_switch=True)
        else:
            st.caption("Each attack ends with a table of what other networks make of the very same picture.")


def table(outcome: Outcome, asked: tuple[str, ...], *, has_switch: bool) -> None:
    recipe, picture = outcome.recipe, outcome.recipe.picture
    seen = (picture, picture.changed_to(with_noise_like(picture.image, outcome.image)), outcome.picture)
    rows: list[list[markup.Cell | str]] = []
    witnesses = []
    with work.plain_failures("transfer"):
        for name, entry in catalogue.NETWORKS.items():
            attacked = name in recipe.subject.networks
            if not attacked and name not in asked:
                rows.append([entry.title, f"not asked ({entry.megabytes} MB)", "", ""])
                continue
            answers = [Subject((name,)).probabilities(one) for one in seen]
            agreed, after_noise, after_attack = (bool(answer.argmax() == outcome.label) for answer in answers)
            role = ("attacked" if attacked else "witness") + ("" if agreed else "; disagreed to begin with")
            rights = ("right", *["still right" if agreed else "right"] * 2)
            cells = [
                outcome_cell(answer, outcome.label, recipe.target, right)
                for answer, right in zip(answers, rights, strict=True)
            ]
            rows.append([markup.Cell(entry.title, role), *cells])
            if agreed and not attacked:
                transformer = entry.builder == "VisionTransformer"
                witnesses.append(conclusions.Witness(not after_attack, not after_noise, transformer))
        header = ["Network", "Clean", "Noise of the same size", f"Attacked: {recipe.nouns[0]} {outcome.frame.number}"]
        markup.table("What each network says", header, rows)
        st.markdown(conclusions.transfer(outcome, witnesses, has_switch=has_switch))
        st.caption(f"“Right” means agreeing with {recipe.subject.title} on the clean picture.")
