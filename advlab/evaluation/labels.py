"""Labels as people write them: in a labels.csv, or as the names of folders."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from typing import NamedTuple

from advlab.networks.description import Description

FILE_NAME = "labels.csv"
# Headings, without case, spaces or punctuation. The first that a table has is taken.
FILE_COLUMNS = (
    "file",
    "filename",
    "filepath",
    "path",
    "image",
    "imagename",
    "imageid",
    "img",
    "picture",
    "photo",
    "name",
    "id",
)
LABEL_COLUMNS = ("label", "truelabel", "labels", "class", "classname", "classid", "category", "target")


class Row(NamedTuple):
    file: str
    label: str
    target: str  # Empty unless the table has that column beside its labels.


def rows(data: bytes) -> list[Row]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{FILE_NAME} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None
    for delimiter in ",;\t|":
        with suppress(csv.Error):
            lines = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            if found := list(_under_header([cell.strip() for cell in line] for line in lines)):
                return found
    raise ValueError(f'{FILE_NAME} needs a header row with the columns "file" and "label", and a row for each picture.')


def _under_header(lines: Iterator[list[str]]) -> Iterator[Row]:
    for header in lines:
        names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
        file, label = (
            next((names.index(n) for n in known if n in names), None) for known in (FILE_COLUMNS, LABEL_COLUMNS)
        )
        if file is None or label is None:
            continue
        if twice := [header[column] for column in (file, label) if names.count(names[column]) > 1]:
            raise ValueError(f"{FILE_NAME} has more than one column named {twice[0]!r}.")
        target = names.index("target") if "target" in names and names[label] != "target" else len(header)
        for line in lines:
            if any(line) and line != header:
                cells = line[: len(header)] + [""] * (len(header) + 1)
                yield Row(cells[file], cells[label], cells[target])


def classes(texts: Collection[str], network: Description) -> dict[str, int]:
    """The class of each text that names or numbers one."""
    numbers = {text: int(found[1]) for text in texts if (found := re.fullmatch(r"(\d{1,9})([.,]0+)?", text))}
    # Where the classes' own names are numbers, all of the texts are read one way.
    by_name = all(str(number) in network.class_names for number in numbers.values())
    found_classes = {}
    for text in texts:
        tries = (
            [str(numbers[text]) if by_name else numbers[text]] if text in numbers else [text, text.replace("_", " ")]
        )
        for given in reversed(tries):
            with suppress(ValueError):
                found_classes[text] = network.class_index(given)
    return found_classes
