"""A stand-in for a GPU. Its tensors hold real numbers on the CPU, report another device, and refuse to mix."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten
# As on CUDA, these may be given tensors of both devices.
MIXING = (aten.copy_.default, aten.index.Tensor, aten.index_put_.default, aten.index_put.default)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, real):
        layout = {"strides": real.stride(), "storage_offset": real.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(cls, real.shape, dtype=real.dtype, device=DEVICE, **layout)
        tensor.held = real
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return run(func, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a tensor on another device to numpy")
        return self.detach().cpu().numpy()


def run(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    there = any(isinstance(tensor, Elsewhere) for tensor in tensors)
    if there and func not in MIXING and any(not isinstance(one, Elsewhere) and one.ndim for one in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device in {func}")
    if func in MIXING:
        there = isinstance(args[0], Elsewhere)
    if kwargs.get("device") is not None:
        there = kwargs["device"] == DEVICE
    if there and kwargs.get("generator") is not None:
        raise RuntimeError("Expected a generator of the tensor's own device")

    real_args, real_kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.held, (args, kwargs))
    result = func(*real_args, **real_kwargs | ({"device": torch.device("cpu")} if kwargs.get("device") else {}))
    if not there:
        return result
    return return_and_correct_aliasing(func, args, kwargs, tree_map_only(torch.Tensor, Elsewhere, result))


class Arrivals(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        return run(func, args, kwargs) if kwargs.get("device") == DEVICE else func(*args, **kwargs)


class Literals(TorchFunctionMode):
    """Tensors made from Python's numbers and lists are placed without the dispatcher."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and isinstance(args[0], Elsewhere):
            return args[0].held.new_tensor(*args[1:], **kwargs).to(DEVICE)
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            listed = lambda index: torch.tensor(index) if isinstance(index, list) else index  # noqa: E731
            args = (args[0], tuple(map(listed, args[1])) if isinstance(args[1], tuple) else listed(args[1]), *args[2:])
        return func(*args, **kwargs)


@contextmanager
def stand_in_device():
    with Literals(), Arrivals():
        yield DEVICE
