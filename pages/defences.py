"""The defences lab: try to stop the attack, then attack the defence."""

from advlab.ui import shell
from advlab.ui.defence_lab import adapt, atlas, bounds, deeper, proof, scores, smoothing
from advlab.ui.defence_lab.settings import DefencesLink

with shell.page("Defences", DefencesLink, DefencesLink.chapter):
    boards = {"defences": scores.scoreboard, "detector": scores.detector}
    parts = {
        "deeper": deeper.show,
        "bounds": bounds.curves,
        "widening": bounds.widening,
        "smoothing": smoothing.show,
        "map": atlas.show,
    }
    chapters = {
        "adapt": adapt.show,
        "scores": boards[DefencesLink.board.value],
        "proof": proof.show,
        "network": parts[DefencesLink.part.value],
    }
    chapters[DefencesLink.chapter.value]()
    shell.end(
        [
            "Stopping an attacker who doesn't know of the defence proves nothing.",
            "Cleaning the picture is one more layer, and the attacker can aim through it.",
            "Training against the attack does help, within one budget and at a price.",
            "An attack that fails proves nothing. A certificate does, for a network that was trained to have one.",
        ],
        ["athalye", "madry", "xu", "gowal", "cohen"],
        "sticker",
    )
