"""The evaluation lab: how robust is a network, over many pictures?"""

from advlab.ui import shell
from advlab.ui.evaluation_lab import view
from advlab.ui.evaluation_lab.settings import EvaluateLink

with shell.page("Evaluate", EvaluateLink):
    view.show()

    shell.end(
        [
            "One fooled picture is an anecdote. Robust accuracy counts the pictures that no attack tried could fool.",
            "It is an upper bound, and no one attack is enough: each picture faces the worst of several.",
            "When queries beat gradients, the gradient is hiding the weakness.",
        ],
        ["croce", "square", "athalye"],
        "challenges",
    )
