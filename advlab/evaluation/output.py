"""A folder of results. It belongs to one model, data set and settings, and a run goes on from what it holds."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image

from advlab import files
from advlab.evaluation import documents, summaries
from advlab.evaluation.datasets import Dataset
from advlab.evaluation.folders import MARKER
from advlab.evaluation.report import Report
from advlab.evaluation.results import Break, Result, Settings
from advlab.photos.images import png

if TYPE_CHECKING:
    from advlab.evaluation.running import Earlier
    from advlab.networks.base import Network

VERSION = 1
JOURNAL, EARLIER, LOCK = "progress.jsonl", "earlier.jsonl", ".lock"
DEFAULT = Path("evaluation")
SLOPES_APART = 0.05  # As a share of their length.


def identity(network: "Network", folder: Path, dataset: Dataset, settings: Settings, model: str) -> dict[str, Any]:
    """Return what identifies an evaluation, so that a folder is continued only by the same one.

    `model` is the model's name or source. The model is also identified by its weights, and by its outputs and gradient
    at a fixed image, so one that has lost a layer that masked its gradient counts as another model.
    """
    from advlab.attacks.gradients import Objective

    is_folder = folder.is_dir()
    listing = [
        (item.name, item.label, *(_size_and_time(folder / item.name) if is_folder else [item.identity()]))
        for item in dataset.items
    ]
    probe = network.read(np.random.default_rng(0).integers(0, 256, (*network.size, 3), np.uint8))
    pixels, slopes = network.pixels(probe), []
    # A fast path's gradient differs between machines and versions, and its network's name and weights say enough.
    if network.description.access == "gradients" and not hasattr(network, "accelerator"):
        gradient = Objective(network.surrogate, lambda logits: logits[..., 0], warn=False).at(pixels).gradient
        slopes = gradient.sum((0, 1, 2)).tolist()
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    return {
        "version": VERSION,
        "settings": json.loads(json.dumps(given)),
        "pictures": hashlib.sha256(json.dumps([listing, network.description.class_names]).encode()).hexdigest(),
        "model": hashlib.sha256(model.encode(errors="replace")).hexdigest(),
        "answers": [*network.log_probabilities(pixels)[0].clamp(min=-1e30).tolist(), *slopes],
        "classes": network.classes,
        "weights": network.weights_digest(),
        **({"black_box": True} if network.description.access != "gradients" else {}),
        **({"accuracy": "expected"} if network.is_random else {}),  # A folder without this holds single draws.
    }


def _size_and_time(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        return file.stat().st_size, file.stat().st_mtime_ns
    return ()


@dataclass(frozen=True)
class Output:
    """A folder of results, with a journal of the finished images."""

    folder: Path

    @classmethod
    @contextmanager
    def open(cls, asked: Path | None, wanted: Mapping[str, Any]) -> Iterator["Output"]:
        """Lock the folder asked for, or the first of evaluation, evaluation-2, … that is free or matches `wanted`.

        A folder that was asked for may also hold a smaller evaluation, which this one then extends. Nothing shows that
        a black box is still the same model, so its unfinished evaluation begins again, and a finished one is kept.
        """
        is_black_box = "black_box" in wanted

        def suits(folder: Path) -> bool:
            if _holds(folder, wanted):
                return not (is_black_box and (folder / summaries.FILE_NAME).exists())
            return _is_free(folder) or (asked is not None and _is_extended(folder, wanted))

        folder = asked or files.first_numbered(DEFAULT, suits)
        with ExitStack() as stack:
            if suits(folder):
                folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(folder / LOCK, blocking=False))
                except Timeout:
                    raise ValueError(
                        f"Another process is writing to {folder}. Wait for it to end, or choose another --output."
                    ) from None
            if not suits(folder):
                raise ValueError(f"{folder} holds {_obstacle(folder, wanted)}. Choose another --output.")
            if is_black_box or not _holds(folder, wanted):
                cls(folder)._begin(wanted)
            yield cls(folder)

    def _begin(self, wanted: Mapping[str, Any]) -> None:
        """Any results here can't be continued, so they become earlier ones."""
        if (journal := self.folder / JOURNAL).exists():
            files.append_lines(self.folder / EARLIER, journal.read_text(encoding="utf-8").splitlines())
            journal.unlink()
        (self.folder / summaries.FILE_NAME).unlink(missing_ok=True)  # A gate or a comparison must not read the old one.
        files.write_atomically(self.folder / MARKER, json.dumps(wanted).encode())

    def earlier(self, wanted: Mapping[str, Any]) -> "Earlier":
        """Return a function that reads what this folder, and the numbered ones beside it, have for this model."""
        journals = [(self, EARLIER)] + [
            (Output(folder), JOURNAL)
            for folder in sorted(self.folder.parent.glob(f"{DEFAULT}*"))
            if folder.name != self.folder.name and _holds(folder, wanted, apart_from=("settings", "pictures"))
        ]
        found = defaultdict[str, list[tuple[Output, Result]]](list)
        for output, journal in journals:
            for result in output.recorded(journal):
                found[result.name] += [(output, result)] * bool(result.breaks)

        def examples(name: str) -> Iterator[tuple[str, Image.Image]]:
            for output, result in found.get(name, ()):
                with suppress(OSError):
                    yield result.breaks[-1].attack, output.example(result)

        return examples

    def example(self, result: Result) -> Image.Image:
        """Read a result's adversarial image."""
        with Image.open(self.folder / self.example_path(result), formats=["PNG"]) as image:
            return image.copy()

    def recorded(self, name: str = JOURNAL) -> list[Result]:
        """Return the latest result of each image in the journal."""
        journal = self.folder / name
        found = {}
        for line in journal.read_text(encoding="utf-8").splitlines() if journal.exists() else ():
            with suppress(ValueError):  # A line that an interruption cut short.
                fields = json.loads(line)
                found[fields["index"]] = Result(**fields | {"breaks": [Break(*each) for each in fields["breaks"]]})
        return list(found.values())

    def finished(self) -> list[Result]:
        """Return the recorded results, except those whose example has gone and must be made again."""
        return [
            one for one in self.recorded() if not one.breaks or not files.is_free(self.folder / self.example_path(one))
        ]

    def keep(self, results: Sequence[Result]) -> None:
        """Add finished results to the journal. Their examples leave memory as they reach the disk."""
        (self.folder / "examples").mkdir(exist_ok=True)
        lines = []
        for result in results:
            if result.example:
                files.write_atomically(self.folder / self.example_path(result), png(result.example))
            result.example, result.strongest = None, {}
            lines.append(json.dumps(asdict(result)))
        files.append_lines(self.folder / JOURNAL, lines)

    @staticmethod
    def example_path(result: Result) -> str:
        """Return where a result's adversarial image is saved, inside the folder."""
        stem = re.sub(r"[^\w-]+", "_", PurePosixPath(result.name).stem, flags=re.ASCII)[:60]
        return f"examples/{result.index:05}-{stem}.png"

    def write(self, report: Report, repeat: Mapping[str, str], *, has_news: bool) -> None:
        """Write the report. Without new results, only a missing or cut-off file is written, to keep any notes."""
        texts = {
            "pictures.csv": documents.csv_text(report, self.example_path),
            "report.html": documents.html(report, repeat, self.example),
            summaries.FILE_NAME: report.to_json(),
        }
        for name, text in texts.items():
            path, data = self.folder / name, text.encode()
            if has_news or not path.exists() or _is_cut_short(path.read_bytes(), data):
                files.write_atomically(path, data)


def _is_cut_short(found: bytes, whole: bytes) -> bool:
    """Whether a file is a beginning of what would be written now, apart from the date in it."""
    found, whole = (re.sub(rb"\d{4}-\d\d-\d\dT[\d:+]+", b"", data) for data in (found, whole))
    return len(found) < len(whole) and whole.startswith(found)


def _is_free(folder: Path) -> bool:
    """Whether it holds nothing, or only what a start that failed has left."""

    def is_leftover(path: Path) -> bool:
        if path.name == "examples":
            return path.is_dir() and not any(path.iterdir())
        return path.suffix == files.PARTIAL or path.name == LOCK or (path.name == MARKER and _marker(folder) is None)

    return not folder.exists() or (folder.is_dir() and all(map(is_leftover, folder.iterdir())))


def _marker(folder: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads((folder / MARKER).read_bytes())
    return None


def _holds(folder: Path, wanted: Mapping[str, Any], apart_from: Collection[str] = ()) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        found = {"weights": wanted["weights"]} | _marker(folder)  # A folder need not name its weights.
        ignored = ("answers", "classes", *apart_from)
        same = all(found[name] == value for name, value in wanted.items() if name not in ignored)
        return same and _answer_alike(found["answers"], wanted["answers"], wanted["classes"])
    return False


def _answer_alike(found: Sequence[float], wanted: Sequence[float], classes: int) -> bool:
    """Compare the outputs, and then any slopes. Those get more room, because a GPU sums them in no fixed order."""
    slopes = np.array(wanted[classes:])
    apart = np.linalg.norm(slopes - found[classes:]) if len(slopes) else 0
    are_close = np.allclose(found[:classes], wanted[:classes], rtol=1e-5, atol=1e-4)
    return bool(are_close and apart <= SLOPES_APART * np.linalg.norm(slopes))


def _obstacle(folder: Path, wanted: Mapping[str, Any]) -> str:
    """Say what a folder holds that keeps this evaluation out of it."""
    if _marker(folder) is None:
        return "other files"
    if not _holds(folder, wanted, apart_from=("settings", "pictures", "model")):
        return "results for another model"
    if not _holds(folder, wanted, apart_from=("settings", "pictures")):
        return "results from before the model's name or its Python file changed"
    if not _holds(folder, wanted, apart_from=("settings",)):
        return "results for other images or labels"
    if _holds(folder, wanted):
        return "finished results for a black box, which may have been replaced since"
    settings = ", ".join(f"{name} {value}" for name, value in _marker(folder)["settings"].items())
    return f"results for other settings ({settings}), which this evaluation would lose"


def _is_extended(folder: Path, wanted: Mapping[str, Any]) -> bool:
    """Whether `wanted` only adds budgets, effort or queries to what the folder holds, so that nothing is lost."""
    if "accuracy" in wanted or not _holds(folder, wanted, apart_from=("settings",)):  # A random model reuses nothing.
        return False
    old, new = (Settings(**marker["settings"]) for marker in (_marker(folder), wanted))
    has_effort = old.effort in (new.effort, "quick") and (new.queries or 0) >= (old.queries or 0)
    return has_effort and set(old.epsilons) <= set(new.epsilons) and (old.norm, old.seed) == (new.norm, new.seed)
