"""Chapters 2 and 3: every defence on this picture, and the detector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import streamlit as st

from advlab.photos.defence_kinds import CONTEST, KINDS
from advlab.ui import charts, frame, markup, theme, work
from advlab.ui.defence_lab import conclusions
from advlab.ui.defence_lab.settings import PHOTO_SET, attack_controls, measured
from advlab.ui.defence_lab.settings import DefencesLink as link
from advlab.ui.photo_lab import pictures
from advlab.ui.photo_lab.subject import Subject, outcome_cell, reading

ATTACKERS = ("No attack", "Attacker unaware", "Attacker adapts")


def scoreboard() -> None:
    controls, stage = frame.controls_and_stage()
    with controls:
        picture, (target, epsilon) = pictures.choose(), attack_controls()
        wanted = frame.request("Score this picture", (picture, target, epsilon))
    titles = {
        "none": "No defence",
        **{name: f"{kind.title} ({kind.default})" for name, kind in KINDS.items()},
    }

    with stage:
        with work.plain_failures("scores"):
            if wanted and _has_an_aim(picture, target):
                answers = _contest("scoreboard", picture, target, epsilon, len(KINDS) + 1).answers
                label = int(answers["none"][0].argmax())
                rows: Iterator[list[markup.Cell | str]] = (
                    [titles[kind], *(outcome_cell(a, label, target, "right") for a in row)]
                    for kind, row in answers.items()
                )
                markup.table("Defences on this picture", ["On this picture", *ATTACKERS], rows)
                st.caption("Where an adaptive attack fails, that proves nothing: try a larger ε.")
        right, photos = measured()["right"], measured()["photos"]
        st.markdown(
            f"**How many of {photos} photos are read correctly.** Only the last column says whether a defence works."
        )
        markup.table(
            "Defences over many photos",
            ["Defence", *ATTACKERS],
            ([titles[kind], *map(str, row)] for kind, row in right.items()),
        )
        st.caption(f"Measured beforehand, at ε = {CONTEST['epsilon']}, over {PHOTO_SET}.")


def detector() -> None:
    controls, stage = frame.controls_and_stage()
    with controls:
        picture, (target, epsilon) = pictures.choose(), attack_controls()
        alarm = link.alarm.slider("Raise the alarm above")
        st.markdown(
            "**Feature squeezing** asks the network twice: about the picture, and about a median-filtered copy. "
            "The **disagreement** is the summed difference of the probabilities, from 0 to 2."
        )
    with stage:
        with work.plain_failures("detector"):
            if _has_an_aim(picture, target):
                _trial(picture, target, epsilon, alarm)

        scores = np.array(measured()["disagreement"])
        false, caught, adapted = (scores > alarm).sum(1)
        spread = np.linspace(-0.3, 0.3, scores.shape[1])
        looks = [(theme.TRUE, "circle"), (theme.TARGET, "diamond"), (theme.TARGET, "diamond-open")]
        dots = [
            charts.line(
                name,
                found,
                spread - row,
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 8},
            )
            for row, (name, found, (colour, symbol)) in enumerate(zip(ATTACKERS, scores, looks, strict=True))
        ]
        charts.show(
            dots,
            x={"title": "Disagreement", "range": [-0.05, 2.05]},
            y={"tickvals": [0, -1, -2], "ticktext": ATTACKERS},
            rules=[charts.rule("x", alarm, " alarm")],
            layout={"showlegend": False, "hovermode": False},
            height=260,
            alt="The disagreement of clean and attacked photos, with the threshold.",
        )
        st.markdown(
            f"Over {scores.shape[1]} {PHOTO_SET}, at ε = {CONTEST['epsilon']}, "
            + conclusions.detector(false, caught, adapted)
        )


def _trial(picture: pictures.Picture, target: int, epsilon: int, alarm: float) -> None:
    trial = _contest("detector_trial", picture, target, epsilon, 2)
    cells = [
        markup.Cell(
            f"{'alarm' if score > alarm else 'no alarm'}: {score:.2f}",
            reading(answer),
            markup.role_of(int(answer.argmax()), int(trial[0][1].argmax()), target),
        )
        for score, answer in trial
    ]
    markup.table("The detector on this picture", ["Picture", *ATTACKERS], [["This one", *cells]])


def _has_an_aim(picture: pictures.Picture, target: int) -> bool:
    if (label := int(Subject().probabilities(picture).argmax())) == target:
        st.info(conclusions.aimless(label))
    return label != target


def _contest(name: str, picture: pictures.Picture, target: int, epsilon: int, attacks: int) -> Any:
    def steps() -> Iterator[Any]:
        network = Subject().build()
        from advlab.photos import contest

        yield from getattr(contest, name)(network, picture.image, target, epsilon)

    Subject().download()
    return work.result_of(name, (picture, target, epsilon), steps(), attacks * CONTEST["steps"], "Attacking…")
