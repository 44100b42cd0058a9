"""`advlab grade`: a course site's download in, and a gradebook out. Files are known by their content."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields
from functools import partial
from io import BytesIO, FileIO
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO

from tqdm import tqdm

from advlab import spreadsheets
from advlab.challenges.exercises import Mark
from advlab.challenges.submissions import MOST_BYTES, SIGNATURE, Assignment

DEEPEST_ARCHIVE = 3  # The site's, a student's inside it, and one more.
MOST_IN_AN_INNER_ARCHIVE, LARGEST_INNER_ARCHIVE = 200, 64 * 10**6
MARKED, DUPLICATE, DAMAGED, OVERSIZED, OTHER = "marked", "duplicate", "damaged", "oversized", "not a submission"


@dataclass
class Row:
    student: str = ""
    assignment: str = ""
    marks: float | None = None
    out_of: int | None = None
    status: str = MARKED
    feedback: str = ""
    file: str = ""


HEADER = [field.name for field in fields(Row)]


def grade(folder: Path) -> list[Row]:
    """A row for each file. Of a student's files for one assignment, each exercise's best answer counts."""
    if not folder.exists():
        raise ValueError(f"There is no folder {folder}.")
    paths = sorted(path for path in folder.rglob("*") if path.is_file()) if folder.is_dir() else [folder]
    rows, handed_in = list[Row](), dict[tuple[str, str], list[tuple[str, dict[str, Mark]]]]()
    for path in tqdm(paths, unit="file", leave=False, disable=None):
        file = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
        for found in _contents(file, partial(FileIO, path), 0):
            if isinstance(found, Row):
                rows.append(found)
            else:
                name, work = found
                handed_in.setdefault((work.name, work.student), []).append((name, work.marks()))
    for (assignment, student), files in handed_in.items():
        rows += _of_one_student(Assignment(assignment, student), files)
    return sorted(rows, key=lambda row: (not row.student, row.assignment, row.student, row.status != MARKED))


def _of_one_student(work: Assignment, files: list[tuple[str, dict[str, Mark]]]) -> Iterator[Row]:
    (first, _), *others = sorted(files, key=lambda file: -work.report(file[1])[0])
    total, feedback = work.report({name: max(marks[name] for _, marks in files) for name in work.exercises})
    yield Row(work.student, work.name, total, work.out_of, MARKED, feedback, first)
    for name, marks in others:
        feedback = (
            f"It is counted in the row of {first}, which has the same ID. Alone it earns {work.report(marks)[0]:g}."
        )
        yield Row(work.student, work.name, None, work.out_of, DUPLICATE, feedback, name)


def _read(name: str, data: bytes) -> Row | tuple[str, Assignment]:
    try:
        return name, Assignment.read(data)
    except ValueError as error:
        return Row(*_claims(data), status=DAMAGED, feedback=str(error), file=name)


def _claims(data: bytes) -> tuple[str, str]:
    """Whose a file that can't be marked says that it is."""
    found = dict(re.findall(r'"(student|assignment)":\s*"([^"\\]{1,80})"', data[:400].decode(errors="replace")))
    return found.get("student", ""), found.get("assignment", "")


def _contents(name: str, opener: Callable[[], IO[bytes]], depth: int) -> Iterator[Row | tuple[str, Assignment]]:
    """Each submission in a file or an archive, and a row for whatever else a teacher should hear of."""
    if any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts if part.strip(".")):
        return
    try:
        with opener() as file:
            data = file.read(MOST_BYTES + 1)
            if data.startswith(b"PK\x03\x04") and depth < DEEPEST_ARCHIVE:
                yield from _archive(name, file, depth)
            elif data.startswith(spreadsheets.csv_text([HEADER]).encode()):
                return  # An earlier gradebook.
            elif not _is_signed(data):
                status = DAMAGED if name.lower().endswith(".json") or not data else OTHER
                feedback = "It is not the file that a notebook's last cell writes. Of archives, only zips are opened."
                yield Row(status=status, feedback=feedback, file=name)
            elif len(data) > MOST_BYTES:
                feedback = f"A submission is at most {MOST_BYTES // 10**6} MB."
                yield Row(*_claims(data), status=OVERSIZED, feedback=feedback, file=name)
            else:
                yield _read(name, data)
    except Exception as error:  # The system's, and each of an archive's methods', such as for a password.
        yield Row(status=DAMAGED, feedback=f"It can't be read: {error}", file=name)


def _is_signed(data: bytes) -> bool:
    return f'"{SIGNATURE}"'.encode() in data[:400].replace(b"\0", b"")  # An editor may have saved it as UTF-16.


def _archive(name: str, file: IO[bytes], depth: int) -> Iterator[Row | tuple[str, Assignment]]:
    if depth:
        file.seek(0)
        file = BytesIO(file.read(LARGEST_INNER_ARCHIVE + 1))
        if file.seek(0, 2) > LARGEST_INNER_ARCHIVE:
            yield Row(status=OVERSIZED, feedback="This archive is too large. Unpack it by hand.", file=name)
            return
    with zipfile.ZipFile(file) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        if "[Content_Types].xml" in archive.namelist() or "mimetype" in archive.namelist():
            yield Row(status=OTHER, feedback="It is an office document.", file=name)
        elif depth and len(entries) > MOST_IN_AN_INNER_ARCHIVE:
            yield Row(status=OVERSIZED, feedback="This archive has too many files. Unpack it by hand.", file=name)
        else:
            for entry in entries:
                yield from _contents(f"{name}/{entry.filename}", partial(archive.open, entry), depth + 1)


def run(folder: Path, output: Path | None) -> None:
    """The gradebook never replaces a file, in which a teacher may have made notes."""
    if output and (output.exists() or not output.parent.is_dir()):
        raise ValueError(f"{output} exists already, or its folder does not. Choose another --output.")
    if not (rows := grade(folder)):
        raise ValueError(f"There are no files in {folder}.")
    numbered = (Path("gradebook.csv" if number == 1 else f"gradebook-{number}.csv") for number in count(1))
    output = output or next(path for path in numbered if not path.exists())
    output.write_bytes(spreadsheets.csv_text([HEADER, *map(astuple, rows)]).encode())
    counts = ", ".join(f"{number} {status}" for status, number in Counter(row.status for row in rows).items())
    print(f"Files: {counts}. The gradebook is {output}.")
