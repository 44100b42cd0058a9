"""The defences lab: try to stop the attack, then attack the defence."""

from advlab.ui import shell
from advlab.ui.defence_lab import adapt, deeper, proof, scores
from advlab.ui.defence_lab.settings import DefencesLink

with shell.page("Defences", DefencesLink, DefencesLink.chapter):
    chapters = {
        "adapt": adapt.show,
        "scores": scores.scoreboard,
        "detector": scores.detector,
        "proof": proof.show,
        "deeper": deeper.show,
    }
    chapters[DefencesLink.chapter.value]()

    shell.end(
        [
            "Stopping an attacker who doesn't know of the defence proves nothing.",
            "Cleaning the picture is one more layer, and the attacker can aim through it.",
            "Training against the attack does help, within one budget and at a price.",
        ],
        ["athalye", "madry", "xu"],
        "sticker",
    )
