"""What each attacker knows, may change, and paid on this picture."""

import streamlit as st

from advlab.ui import markup, runs
from advlab.ui.photo_lab import conclusions, reel
from advlab.ui.photo_lab.recipe import Recipe

METHODS = {
    "PGD": ("the weights", "every pixel, by up to ε"),
    "FGSM": ("the weights", "every pixel, by ε, once"),
    "PGD, L2": ("the weights", "every pixel, within a total length"),
    "Smallest change": ("the weights", "every pixel, as little as it can"),
    "Queries": ("only the probabilities", "every pixel, by ε"),
    "Sticker": ("the weights", "one square, by any amount"),
}


def show(recipe: Recipe) -> None:
    opens = recipe.attack == "query_attack"
    with st.expander("Compare the methods", opens, key=f"compare.{opens}", on_change="rerun") as section:
        if not section.open:
            return
        latest = {
            run.key.method: outcome
            for run in (*runs.made("stop_sign"), *runs.made("sticker"))
            if (run.key.picture, run.key.subject) == (recipe.picture, recipe.subject)
            and (outcome := reel.outcome_of(run))
        }
        rows = (
            [name, *facts, *(conclusions.record(latest[name]) if name in latest else ("none", ""))]
            for name, facts in METHODS.items()
        )
        markup.table("The methods compared", ["Method", "Knows", "May change", "Latest run here", "Result"], rows)
        st.caption("Costs are comparable only between runs with the same aim and budget.")
