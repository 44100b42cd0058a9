"""Where networks run, and at what precision."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch

from advlab.overrides import SharedOverride


@dataclass(frozen=True)
class Choice:
    """The device that was chosen."""

    device: torch.device
    passed_over: str = ""  # Why a GPU that torch reports is not being used.


@cache
def choose(asked: str | torch.device | None = None) -> Choice:
    """The device asked for, or else the best that works."""
    torch.set_num_threads(min(torch.get_num_threads(), _most_threads()))
    if asked is not None:
        if fault := _fault(asked):
            raise ValueError(f"The device {str(asked)!r} can't be used: {fault}")
        return Choice(torch.device(asked))
    gpu = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
    if gpu and (fault := _fault(gpu)):
        warnings.warn(f"The GPU ({gpu}) can't run this build of torch, so the CPU is used: {fault}", stacklevel=1)
        return Choice(torch.device("cpu"), "its GPU can't run this build of torch")
    return Choice(torch.device(gpu or "cpu"))


def _fault(device: str | torch.device) -> str:
    """A card can be reported as available and still be too old for torch's kernels, so try one."""
    try:
        torch.device(device)
    except RuntimeError:
        return "the usual names are cpu, cuda, cuda:1 and mps."
    try:
        ones = torch.ones(1, 1, 3, 3).to(device)
        torch.nn.functional.conv2d(ones, ones).cpu()
    except Exception as error:  # Each back end has its own.
        return str(error).partition("\n")[0] or type(error).__name__
    return ""


def free_bytes(device: torch.device) -> int:
    """Return the memory that this process can still use on a CUDA device, including what torch has cached."""
    free, total = torch.cuda.mem_get_info(device)
    index = torch.cuda.current_device() if device.index is None else device.index
    allowed = min(free + torch.cuda.memory_reserved(device), total * torch.cuda.get_per_process_memory_fraction(index))
    return int(allowed) - torch.cuda.memory_allocated(device)


def share_cores(ways: int) -> None:
    """Let torch use one of this many equal parts of the cores, in the calling thread."""
    if torch.get_num_threads() != (threads := max(_most_threads() // ways, 1)):
        torch.set_num_threads(threads)


@cache
def _most_threads() -> int:
    import joblib  # Its count follows the container's CPU quota and the affinity mask.

    return int(min(torch.get_num_threads(), joblib.cpu_count()))


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """TF32, bfloat16 products and autocast are all too coarse for a verdict. The user's settings are put back."""
    autocasts = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    with _FLOAT32[device.type == "cpu"], torch.autocast(device.type, enabled=False) if autocasts else nullcontext():
        yield


def _use_float32(undo: ExitStack, *, on_cpu: bool) -> None:
    backends: Any = torch.backends
    if on_cpu:
        settings = [backends.mkldnn.conv, backends.mkldnn.matmul, backends.mkldnn.rnn]
    else:
        settings = [backends.cudnn.conv, backends.cuda.matmul, backends.cudnn.rnn]
    for setting in settings:
        if (before := setting.fp32_precision) not in ("none", "ieee"):
            undo.callback(_restore, setting, before)
            setting.fp32_precision = "ieee"


# These settings belong to the whole process, so one thread must not put them back during another's verdict.
_FLOAT32 = {on_cpu: SharedOverride(partial(_use_float32, on_cpu=on_cpu)) for on_cpu in (True, False)}


def _restore(setting: Any, precision: str) -> None:
    setting.fp32_precision = "none"  # It may only have been inheriting a wider setting, and should go on doing so.
    if setting.fp32_precision != precision:
        setting.fp32_precision = precision
