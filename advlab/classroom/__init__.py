"""Rooms, in which a teacher sees a class's votes and scores. SQLAlchemy is imported when a room is first needed."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

if TYPE_CHECKING:
    from advlab.classroom.storing import Store

SETTING = "ADVLAB_DATABASE_URL"
UNREACHABLE = "The rooms' store can't be reached just now."


def database_url() -> str:
    return os.environ.get(SETTING) or f"sqlite:///{user_data_path('advlab', appauthor=False) / 'rooms.sqlite3'}"


@cache
def store() -> "Store":
    from advlab.classroom.storing import Store

    return Store(database_url())


def forget_old_rooms() -> None:
    """Where no room was ever opened, this imports nothing and makes no file."""
    url = database_url()
    if not url.startswith("sqlite:///") or Path(url.removeprefix("sqlite:///")).exists():
        store().forget_old_rooms()
