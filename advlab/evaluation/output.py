"""A folder of results. It belongs to one model, data set and settings, and a run goes on from what it holds."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from advlab.evaluation import documents
from advlab.evaluation.datasets import MARKER, Dataset
from advlab.evaluation.report import Report
from advlab.evaluation.results import Break, Result, Settings

if TYPE_CHECKING:
    from advlab.networks.base import Network

VERSION = 1
JOURNAL = "progress.jsonl"


def identity(network: "Network", folder: Path, dataset: Dataset, settings: Settings, model: str) -> dict[str, Any]:
    """`model` is its name or source. It is also known by its answers and its gradient at a fixed picture, so that
    one trained further, or rid of a layer that masked its gradient, is another model.
    """
    from advlab.attacks.gradients import Objective

    files = [(item.name, item.label, *_size_and_time(folder / item.name)) for item in dataset.items]
    probe = network.read(np.random.default_rng(0).integers(0, 256, (*network.size, 3), np.uint8))
    pixels = network.pixels(probe)
    gradient = Objective(network.surrogate, lambda logits: logits[..., 0], warn=False).at(pixels).gradient
    return {
        "version": VERSION,
        "settings": json.loads(json.dumps(asdict(settings))),
        "pictures": hashlib.sha256(json.dumps([files, network.description.class_names]).encode()).hexdigest(),
        "model": hashlib.sha256(model.encode(errors="replace")).hexdigest(),
        "answers": [*network.log_probabilities(pixels)[0].clamp(min=-1e30).tolist(), *gradient.sum((0, 1, 2)).tolist()],
    }


def _size_and_time(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        return file.stat().st_size, file.stat().st_mtime_ns
    return ()


@dataclass(frozen=True)
class Output:
    folder: Path

    @classmethod
    def open(cls, asked: Path | None, wanted: Mapping[str, Any]) -> "Output":
        """By default it is the first of evaluation, evaluation-2, ... that is free, or holds this very evaluation."""
        numbered = (Path("evaluation" if number == 1 else f"evaluation-{number}") for number in count(1))
        for folder in [asked] if asked else numbered:
            if _holds(folder, wanted):
                return cls(folder)
            if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
                (folder / "examples").mkdir(parents=True)
                (folder / MARKER).write_text(json.dumps(wanted), encoding="utf-8")
                return cls(folder)
        raise ValueError(
            f"{asked} holds other files, or results for another model, pictures or settings. Choose another --output."
        )

    def finished(self) -> Iterator[Result]:
        journal = self.folder / JOURNAL
        found = {}
        for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else ():
            with suppress(ValueError):  # A line that an interruption cut short.
                fields = json.loads(line)
                result = Result(**fields | {"breaks": [Break(*each) for each in fields["breaks"]]})
                if not result.breaks or (self.folder / self.example_path(result)).exists():
                    found[result.index] = result
        return iter(found.values())

    def keep(self, results: Sequence[Result]) -> None:
        """The examples leave memory as they reach the disk."""
        (self.folder / "examples").mkdir(exist_ok=True)
        lines = []
        for result in results:
            if result.example:
                result.example.save(self.folder / self.example_path(result))
            result.example = None
            lines.append(json.dumps(asdict(result)))
        with (self.folder / JOURNAL).open("a", encoding="utf-8") as journal:
            journal.write("\n" + "\n".join(lines))

    @staticmethod
    def example_path(result: Result) -> str:
        stem = re.sub(r"[^\w-]+", "_", PurePosixPath(result.name).stem, flags=re.ASCII)[:60]
        return f"examples/{result.index:05}-{stem}.png"

    def is_written(self) -> bool:
        return all((self.folder / name).exists() for name in ("report.html", "pictures.csv"))

    def write(self, report: Report, repeat: Mapping[str, str]) -> None:
        def example(result: Result) -> Image.Image:
            with Image.open(self.folder / self.example_path(result)) as image:
                return image.copy()

        (self.folder / "report.html").write_bytes(documents.html(report, repeat, example).encode())
        (self.folder / "pictures.csv").write_bytes(documents.csv_text(report, self.example_path).encode())


def _holds(folder: Path, wanted: Mapping[str, Any]) -> bool:
    with suppress(OSError, ValueError, KeyError):
        found = json.loads((folder / MARKER).read_bytes())
        same = all(found[name] == value for name, value in wanted.items() if name != "answers")
        return same and bool(np.allclose(found["answers"], wanted["answers"], rtol=1e-5, atol=1e-4))
    return False
