"""A room as it stands at one moment, and the rules for its codes and names."""

import hashlib
import secrets
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

MOST_ROOMS = 500
MOST_MEMBERS = 120
LONGEST_NAME = 24
KEPT_DAYS = 30
CODE_LENGTH = 6
CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # None that is easily taken for another.
# Letters that draw nothing, with which two names could look alike.
_BLANKS = frozenset("\u115f\u1160\u2800\u034f")


class RefusalError(ValueError):
    """Its message is for the visitor."""


class NoRoomError(RefusalError):
    def __init__(self) -> None:
        super().__init__("No open room has that code. Check it against the teacher's screen.")


class Seat(NamedTuple):
    """What a browser holds. The secret alone says whether it is the teacher's, or which member's."""

    code: str
    secret: str

    @property
    def key(self) -> str:
        """What the store holds in place of the secret."""
        return hashlib.sha256(self.secret.encode(errors="replace")).hexdigest()


class View(NamedTuple):
    number: int  # It rises each time that the teacher sends one.
    path: str
    query: dict[str, str]


@dataclass(frozen=True)
class Poll:
    options: tuple[str, ...]
    revealed: bool
    votes: Mapping[str, str]  # By member's key.

    @property
    def tally(self) -> dict[str, int]:
        counts = Counter(self.votes.values())
        return {option: counts[option] for option in self.options}


class Standing(NamedTuple):
    place: int  # Equal scores share one.
    name: str
    score: float


@dataclass(frozen=True)
class Room:
    code: str
    revision: int
    teacher: str  # The key.
    locked: bool
    view: View | None
    members: Mapping[str, str]  # Names by key, in order of joining.
    polls: Mapping[str, Poll]  # By question.
    scores: Mapping[str, Mapping[str, float | None]]  # By challenge and key, the earliest first. None is unsolved.

    def tried(self, challenge: str) -> int:
        return len(self.scores.get(challenge, {}))

    def standings(self, challenge: str) -> list[Standing]:
        solved = [(key, score) for key, score in self.scores.get(challenge, {}).items() if score is not None]
        solved.sort(key=lambda entry: entry[1])
        scores = [score for _, score in solved]
        return [Standing(scores.index(score) + 1, self.members[key], score) for key, score in solved]


def new_code() -> str:
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def as_code(typed: str) -> str:
    """Letter case, spaces and hyphens don't count."""
    return "".join(letter for letter in typed[:100].upper() if letter.isascii() and letter.isalnum())


def checked_name(typed: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", typed[:1000]).split())
    name = " ".join("".join(letter for letter in text if letter.isprintable() and letter not in _BLANKS).split())
    if not (name_key(name) and len(name) <= LONGEST_NAME):
        raise RefusalError(f"Choose a nickname of 1 to {LONGEST_NAME} characters.")
    return name


def name_key(name: str) -> str:
    """Two names are one if they differ only in letter case, spaces, or marks that select a glyph."""
    shown = (letter for letter in name.casefold() if "VARIATION SELECTOR" not in unicodedata.name(letter, ""))
    return "".join("".join(shown).split())
