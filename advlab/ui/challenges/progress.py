"""A visitor's best scores. They are kept in the browser's own storage, and never written on the server."""

import json
import math

import streamlit as st

from advlab.challenges.tasks import TASKS
from advlab.ui import location, markup, storage
from advlab.ui.challenges.conclusions import amount
from advlab.ui.components import download

# For each challenge tried, the best score, or None if no try has worked.
Scores = dict[str, float | None]


def parse(stored: str) -> Scores:
    """Challenges that this release doesn't know are kept, so that a write loses nothing."""
    found = json.loads(stored)
    return {
        name: score
        for name, score in (found.items() if isinstance(found, dict) else ())
        if score is None or (isinstance(score, int | float) and 0 < score < 10**6)
    }


SCORES = storage.Stored[Scores]("advlab.challenges", "browser", {}, json.dumps, parse)


def best_of(scores: Scores, name: str, score: float | None) -> Scores:
    return scores | {name: min(filter(None, (scores.get(name), score)), default=None)}


def record(name: str, score: float | None) -> None:
    SCORES.update(lambda scores: best_of(scores, name, score))


def is_better(name: str, score: float | None) -> bool:
    return score is not None and score < (SCORES.value.get(name) or math.inf)


def rows(scores: Scores) -> list[list[str]]:
    """The best value of a challenge stays hidden until it has been tried."""
    found = []
    for name, task in TASKS.items():
        if name not in scores:
            found.append([task.title, "not tried", "hidden"])
        else:
            score = scores[name]
            yours = "not yet solved" if score is None else amount(score, task.unit)
            found.append([task.title, yours, f"{task.best():,g} ({task.best_is})"])
    return found


def show() -> None:
    header, table = ["Challenge", "Your best", "Best"], rows(SCORES.value)
    markup.table("Your progress", header, table)
    with st.container(horizontal=True):
        download.button("Download your report", "challenges.csv", lambda: markup.csv_text([header, *table]))
        if SCORES.value:
            with st.popover("Clear the scores"):
                st.markdown("On a shared computer, clear them for the next person. This can't be undone.")
                st.button("Clear them", on_click=_clear)
    st.caption("Your scores stay in this browser. There are no accounts, and the server stores nothing.")


def _clear() -> None:
    SCORES.set({})
    # The next person should not find the answers on the page either.
    here = location.current()
    here.edit({name: None for name in here.query if name != "challenge"})
