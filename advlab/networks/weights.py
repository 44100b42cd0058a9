"""Fetching pretrained weights into Hugging Face's cache, and checking that they are whole."""

import errno
import hashlib
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from advlab import ASSETS, LabError
from advlab.networks import catalogue

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 10
LONGEST_TIMEOUT_SECONDS = 24 * 3600
MOST_RESTARTS = 2
FILE = "model.safetensors"


def fetch(name: str, report: Callable[[int], None] | None = None) -> Path:
    """The path of a network's verified weights. Progress goes to `report` in bytes, or to the terminal."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    entry = catalogue.weights_of(name)
    if entry.repository is None:
        return ASSETS / str(entry.asset)
    repository, revision = entry.repository, entry.revision

    def download(file: str, *, again: bool, progress: Callable[[int], None] | None = lambda _: None) -> Path:
        if again or not isinstance(try_to_load_from_cache(repository, file, revision=revision), str):
            require_answer(repository, file, revision)
        options: dict[str, Any] = {"force_download": again, "token": False, "tqdm_class": progress_bar(progress)}
        return Path(hf_hub_download(repository, file, revision=revision, **options))

    try:
        for damaged in (False, True):
            for companion in entry.companions:
                download(companion, again=damaged)
            path = download(FILE, again=damaged, progress=report)
            if _digest(path, path.stat().st_mtime_ns) == entry.sha256:
                return path
        cause = "the file arrived damaged"
    except Exception as error:  # The hub client raises its own errors, its HTTP library's and the system's.
        logger.warning("Fetching %s failed: %r", entry.repository, error)
        cause = cause_of(error)
    raise LabError(f"{entry.title} ({entry.megabytes} MB) could not be downloaded: {cause}. Try again.")


def is_on_disk(name: str) -> bool:
    """Return whether a network's weights have been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    entry = catalogue.weights_of(name)
    return not entry.repository or isinstance(
        try_to_load_from_cache(entry.repository, FILE, revision=entry.revision), str
    )


def require_answer(repository: str, file: str, revision: str | None = None) -> None:
    """Raises unless the hub answers soon. Its client, left to itself, tries a silent one for minutes."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    # Some machines set years here, to mean no limit. That overflows a socket's timer in the download that follows.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT_SECONDS)
    get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=ANSWER_SECONDS)


def cause_of(error: BaseException) -> str:
    """Say in a clause why a download failed."""

    # The Xet client is written in Rust, and gives the system's errors only as text.
    def among(*numbers: int) -> bool:
        words = [text for number in numbers for text in (os.strerror(number), f"(os error {number})")]
        return getattr(error, "errno", None) in numbers or any(text in str(error) for text in words)

    if among(errno.ENOSPC, errno.EDQUOT) or "not enough space on the disk" in str(error):
        return "the server's disk is full"
    if among(errno.EACCES, errno.EROFS):
        return "the server's cache folder is not writable"
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return "huggingface.co has no such public model, or refused it"
    if status == 429:
        return "huggingface.co has had too many requests from this address"
    return "huggingface.co did not answer, or broke off"


@lru_cache(maxsize=16)
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def progress_bar(report: Callable[[int], None] | None = None) -> Any:
    """It also ends a download that keeps starting over, which the hub's client would go on with for ever."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *given: Any, name: str = "", **options: Any) -> None:
            options["disable"] = True if report else None
            super().__init__(*given, **options)
            self.received, self.restarts = options.get("initial", 0), 0

        def update(self, n: float | None = 1) -> None:
            self.received, self.restarts = self.received + (n or 0), self.restarts + ((n or 0) < 0)
            if self.restarts > MOST_RESTARTS:
                raise ConnectionError("The download keeps starting over.")
            if report:
                report(int(self.received))
            super().update(n or 0)

    return Bar


@dataclass
class Download:
    """One fetch on a thread of its own, shared by everyone who is waiting for it."""

    received: int = 0
    result: Future[Path] = field(default_factory=Future)

    def _advance(self, received: int) -> None:
        # The hub's client may count bytes twice over: as they arrive, and as they are written.
        self.received = max(self.received, received)

    def run(self, name: str) -> None:
        """Fetch the weights, and put their path or the error into `result`."""
        try:
            self.result.set_result(fetch(name, self._advance))
        except LabError as error:
            self.result.set_exception(error)


_downloads: dict[str, Download] = {}
_lock = threading.Lock()


def in_background(name: str) -> Download:
    """The fetch that is under way or has succeeded, or else a new one."""
    with _lock:
        download = _downloads.get(name)
        if download is None or (download.result.done() and download.result.exception()):
            download = _downloads[name] = Download()
            threading.Thread(target=download.run, args=(name,), daemon=True).start()
        return download


def fetched(name: str) -> Path:
    """The verified file for the worker, which must never download. A file since damaged is forgotten."""
    if catalogue.weights_of(name).repository is None:
        return fetch(name)
    download = in_background(name)
    if download.result.done():
        path = download.result.result()
        if path.exists() and _digest(path, path.stat().st_mtime_ns) == catalogue.weights_of(name).sha256:
            return path
        with _lock:
            _downloads.pop(name, None)
    raise LabError(f"The weights of {catalogue.weights_of(name).title} must be downloaded again. Try again.")
