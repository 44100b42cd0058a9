"""What each attacker knows, may change, and paid on this picture."""

import streamlit as st

from advlab.photos.attack_table import ATTACKS
from advlab.server.recipes import Recipe
from advlab.ui import markup, runs
from advlab.ui.photo_lab import answers, conclusions


def show(recipe: Recipe) -> None:
    opens = not recipe.attack.uses_gradient
    with st.expander("Compare the methods", opens, key=f"compare.{opens}", on_change="rerun") as section:
        if not section.open:
            return
        latest = {
            run.key.method: outcome
            for run in (*runs.made("stop_sign"), *runs.made("sticker"))
            if (run.key.picture, run.key.victim) == (recipe.picture, recipe.victim)
            and (outcome := answers.outcome_of(run))
        }
        rows = (
            [
                attack.title,
                "the weights" if attack.uses_gradient else "only the probabilities",
                attack.changes,
                *(conclusions.record(latest[method]) if method in latest else ("none", "")),
            ]
            for method, attack in ATTACKS.items()
        )
        markup.table("The methods compared", ["Method", "Knows", "May change", "Latest run here", "Result"], rows)
        st.caption("Costs are comparable only between runs with the same aim and budget.")
