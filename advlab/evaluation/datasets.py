"""The pictures to evaluate, with their labels. A picture is read only when its turn comes."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from advlab.evaluation import labels
from advlab.networks.decoding import Source
from advlab.networks.description import Description
from advlab.photos.arguments import each

MARKER = ".advlab-evaluation.json"  # In a folder of results, which is no part of any data set.
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")
MODEL_LABELLED = "model-labelled: each is the model's own prediction for the clean picture"


class Item(NamedTuple):
    name: str
    source: Callable[[], Source]
    label: int | None
    target: int | None = None  # For a targeted attack, if labels.csv gives one.


class Skipped(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    items: Sequence[Item]
    labelled: str  # Where the labels come from, as in "The labels are …".
    skipped: Sequence[Skipped] = ()
    shape: tuple[int, ...] | None = None  # Of one picture, if they came as an array.


def load(data: Any, network: Description) -> Dataset:
    """From a folder's path, (images, labels), or images alone."""
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        return from_files({name: partial(Path, data, name) for name in file_names(Path(data))}, network)
    is_pair = isinstance(data, tuple | list) and len(data) == 2 and (data[1] is None or _is_flat(data[1]))
    images, given = data if is_pair else (data, None)
    if not (hasattr(images, "__getitem__") and hasattr(images, "__len__") and len(images)):
        raise ValueError("The data must be a folder's path, or (images, labels) with at least one picture.")
    shape = tuple(images.shape[1:]) if hasattr(images, "shape") else None
    if shape is not None and len(shape) < 2 and shape != (network.size[0] * network.size[1] * network.channels,):
        raise ValueError(f"The images must be shaped (n, height, width[, 3]), not {tuple(images.shape)}.")

    def source(index: int) -> Source:
        flat = shape is not None and len(shape) == 1
        return np.reshape(images[index], (*network.size, -1)) if flat else images[index]

    items = [
        Item(str(index), partial(source, index), None if given is None else network.class_index(label, "A label"))
        for index, label in enumerate(each("labels", given, len(images)))
    ]
    return Dataset(items, MODEL_LABELLED if given is None else "as given", shape=shape)


def _is_flat(values: Any) -> bool:
    """As labels are, and no picture is."""
    return isinstance(values, list | tuple | range) or getattr(values, "ndim", None) == 1


def file_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise ValueError(f"There is no folder {folder}.")
    if (folder / MARKER).exists():
        raise ValueError(f"{folder} holds an evaluation's results. Give the folder of the pictures.")

    def refuse(error: OSError) -> None:
        raise ValueError(f"{error.filename} can't be read: {error.strerror}.")

    names = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        links_back = here.is_symlink() and any(here.samefile(above) for above in here.absolute().parents)
        if MARKER in files or links_back:
            folders.clear()
            continue
        folders[:] = filter(_is_visible, folders)
        names += [(here / name).relative_to(folder).as_posix() for name in files if _is_visible(name)]
    return sorted(names)


def require_no_stray_table(names: Iterable[str]) -> None:
    """Going on without it would pass the model's own answers off as the labels."""
    for name in names:
        plain = name.casefold()
        if plain != labels.FILE_NAME and plain.endswith((".csv", ".tsv", ".xlsx", "labels.txt", "labels.json")):
            raise ValueError(
                f"{name} may hold labels, but only {labels.FILE_NAME} beside the pictures is read. "
                "Save it as that, or leave it out."
            )


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.casefold() not in SYSTEM_FILES


def from_files(files: Mapping[str, Callable[[], Any]], network: Description) -> Dataset:
    """By their paths inside a folder: with a labels.csv, in a subfolder for each class, or just pictures."""
    tables = [name for name in files if name.casefold() == labels.FILE_NAME]
    pictures = {name: source for name, source in files.items() if name not in tables}
    require_no_stray_table(() if tables else files)
    if tables:
        table = files[tables[0]]()
        dataset = _from_table(pictures, labels.rows(table if isinstance(table, bytes) else table.read_bytes()), network)
    elif any("/" in name for name in files):
        dataset = _from_subfolders(pictures, network)
    else:
        dataset = Dataset([Item(name, source, None) for name, source in pictures.items()], MODEL_LABELLED)
    if not dataset.items:
        raise ValueError(nothing_left(dataset.skipped))
    return dataset


def nothing_left(skipped: Sequence[Skipped]) -> str:
    causes = " ".join(f"{name}: {reason}" for name, reason in skipped[:3])
    return f"No picture can be evaluated. {causes or 'The folder is empty.'}"


def _unknown(text: str, network: Description) -> str:
    examples = ", ".join(map(repr, network.class_names[:3]))
    return (
        f"The label {text!r} is not one class of the model: a name such as {examples}, or 0 to {network.classes - 1}."
    )


def _from_subfolders(files: Mapping[str, Callable[[], Source]], network: Description) -> Dataset:
    folders = {name: name.partition("/")[0] for name in files if "/" in name}
    names = sorted(set(folders.values()))
    classes, labelled = labels.classes(names, network), "the subfolders' names"
    # Folders that are numbered, or that hold folders as train and test do, are not such a list of classes.
    only_names = not any(name.isdecimal() for name in names) and all(name.count("/") == 1 for name in folders)
    if only_names and network.class_names == tuple(map(str, range(len(names)))):
        classes = {name: index for index, name in enumerate(names)}
        order = ", ".join(f"{name} = {index}" for name, index in list(classes.items())[:10])
        labelled = f"the subfolders in alphabetical order, as torchvision's ImageFolder numbers them: {order}"
    items = [Item(name, files[name], classes[folder]) for name, folder in folders.items() if folder in classes]
    skipped = [
        Skipped(name, _unknown(folders[name], network) if name in folders else "It is in no class's subfolder.")
        for name in files
        if folders.get(name) not in classes
    ]
    return Dataset(items, labelled, skipped)


def _from_table(files: Mapping[str, Callable[[], Source]], rows: list[labels.Row], network: Description) -> Dataset:
    classes = labels.classes({row.label for row in rows}, network)
    targets = labels.classes({row.target for row in rows}, network)
    spellings = defaultdict(list)  # A table may leave out a file's folder or its extension.
    for name in files:
        path = PurePosixPath(_plain(name))
        for spelling in {str(path), str(path.with_suffix("")), path.name, path.stem}:
            spellings[spelling].append(name)

    said: dict[str, list[labels.Row]] = defaultdict(list)
    skipped = []
    for row in rows:
        matches = [row.file] if row.file in files else spellings[_plain(row.file)]
        if len(matches) == 1:
            said[matches[0]].append(row)
        else:
            skipped.append(Skipped(row.file, f"{labels.FILE_NAME} names it, but {len(matches) or 'no'} files match."))

    items = []
    for name, source in files.items():
        if not said[name]:
            skipped.append(Skipped(name, f"It has no row in {labels.FILE_NAME}."))
        elif unknown := [row.label for row in said[name] if row.label not in classes]:
            skipped.append(Skipped(name, _unknown(unknown[0], network)))
        elif len({classes[row.label] for row in said[name]}) > 1:
            skipped.append(Skipped(name, f"{labels.FILE_NAME} gives it more than one label."))
        else:
            items.append(Item(name, source, classes[said[name][0].label], targets.get(said[name][0].target)))
    return Dataset(items, f"from {labels.FILE_NAME}", skipped)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").casefold()
