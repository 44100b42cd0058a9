"""CSV files that hold people's own text."""

import csv
from collections.abc import Iterable
from io import StringIO


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    file = StringIO()
    csv.writer(file).writerows(map(_as_text, row) for row in rows)
    return "\ufeff" + printable(file.getvalue())  # The mark tells spreadsheets that this is UTF-8.


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def printable(text: str) -> str:
    """A file's name need not be valid UTF-8."""
    return text.encode(errors="backslashreplace").decode()
