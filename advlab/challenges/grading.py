"""`advlab grade`: a course site's download in, and a gradebook out. Files are known by their content."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields
from functools import partial
from hashlib import sha256
from io import BytesIO, FileIO
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO

from tqdm import tqdm

from advlab import spreadsheets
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
    """A row for each file. Of a student's files for one assignment, the best counts."""
    if not folder.exists():
        raise ValueError(f"There is no folder {folder}.")
    paths = sorted(path for path in folder.rglob("*") if path.is_file()) if folder.is_dir() else [folder]
    rows, seen = [], dict[bytes, tuple[float, str]]()
    for path in tqdm(paths, unit="file", leave=False, disable=None):
        name = path.relative_to(folder if folder.is_dir() else folder.parent).as_posix()
        for found in _contents(name, partial(FileIO, path), 0):
            rows.append(found if isinstance(found, Row) else _marked(*found, seen))
    counted: dict[tuple[str, str], Row] = {}
    for row in sorted((row for row in rows if row.status == MARKED), key=lambda row: -(row.marks or 0)):
        if (best := counted.setdefault((row.student, row.assignment), row)) is not row:
            row.feedback = f"It has the same ID as {best.file}, which counts. This one would earn {row.marks:g}."
            row.status, row.marks = DUPLICATE, None
    return sorted(rows, key=lambda row: (not row.student, row.assignment, row.student, row.status != MARKED))


def _marked(name: str, data: bytes, seen: dict[bytes, tuple[float, str]]) -> Row:
    try:
        work = Assignment.read(data)
    except ValueError as error:
        return Row(*_claims(data), status=DAMAGED, feedback=str(error), file=name)
    if (digest := sha256(data).digest()) not in seen:
        seen[digest] = work.marked()
    return Row(work.student, work.name, seen[digest][0], work.out_of, MARKED, seen[digest][1], name)


def _claims(data: bytes) -> tuple[str, str]:
    """Whose a file that can't be marked says that it is."""
    found = dict(re.findall(r'"(student|assignment)":\s*"([^"\\]{1,80})"', data[:400].decode(errors="replace")))
    return found.get("student", ""), found.get("assignment", "")


def _contents(name: str, opener: Callable[[], IO[bytes]], depth: int) -> Iterator[Row | tuple[str, bytes]]:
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
                yield Row(status=status, feedback="It is not the file that a notebook's last cell writes.", file=name)
            elif len(data) > MOST_BYTES:
                feedback = f"A submission is at most {MOST_BYTES // 10**6} MB."
                yield Row(*_claims(data), status=OVERSIZED, feedback=feedback, file=name)
            else:
                yield name, data
    except Exception as error:  # The system's, and each of an archive's methods', such as for a password.
        yield Row(status=DAMAGED, feedback=f"It can't be read: {error}", file=name)


def _is_signed(data: bytes) -> bool:
    return f'"{SIGNATURE}"'.encode() in data[:400].replace(b"\0", b"")  # An editor may have saved it as UTF-16.


def _archive(name: str, file: IO[bytes], depth: int) -> Iterator[Row | tuple[str, bytes]]:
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
