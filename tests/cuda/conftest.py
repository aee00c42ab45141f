"""A GPU for machines without one.

Its tensors report the device "meta" but hold real values. As on a GPU, they cannot be mixed with
the host's, and every copy or read that would make the host wait is noted in `stalls`. A graph
repeats the operations and launches that it recorded, on the same memory and without their Python.
"""

import contextlib
import functools
import traceback

import numba
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from swarm.backend import kernel, linking
from swarm.backend.structs import Struct
from swarm.rules import apply, scenario

DEVICE, aten = torch.device("meta"), torch.ops.aten
COPIES = aten._to_copy.default, aten.copy_.default
READS = aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default
INDEXING = aten.index.Tensor, aten.index_put_.default, aten.index_put.default


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        remote = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, func, types, args, kwargs):
        raise AssertionError("a tensor of the GPU has outlived it")


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        assert torch.device(device) == torch.get_default_device(), "a generator from elsewhere"


class Graph:
    def __init__(self):
        self.tape = []

    def replay(self):
        with _disable_current_modes():
            for operation in self.tape:
                operation()


def repeat(func, args, kwargs, result):
    for old, new in zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True):
        if old.data_ptr() != new.data_ptr():
            old.copy_(new)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.stalls, self.graph, self.sync_mode = [], None, "default"

    def record(self, *call):
        if self.graph:
            self.graph.tape.append(functools.partial(*call))

    @contextlib.contextmanager
    def capturing(self, graph, capture_error_mode):
        self.graph = graph
        yield
        self.graph = None

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        remote = [t for t in tensors if isinstance(t, Remote)]
        host = [t for t in tensors if not isinstance(t, Remote) and t.dim() and t.numel()]
        there = kwargs["device"] == DEVICE if kwargs.get("device") else bool(remote)
        assert not any(t.is_meta for t in tensors if not isinstance(t, Remote)), func
        if remote and host and func not in COPIES:
            assert func in INDEXING and isinstance(args[0], Remote), f"{func} mixes devices"
        masked = func in INDEXING and any(t.dtype == torch.bool for t in args[1] if t is not None)
        if (host and there) or (remote and (not there or masked or func in READS)):
            self.stalls.append(f"{func} in {_caller()}")
            if self.graph or self.sync_mode == "error":
                raise RuntimeError("called a synchronizing CUDA operation")
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(Remote, lambda t: t.held, (args, kwargs))
        result = func(*args, **kwargs)
        if there:
            self.record(repeat, func, args, kwargs, result)
        if func._schema.is_mutable:
            return tree_map_only(
                torch.Tensor, lambda t: next((r for r in remote if r.held is t), t), result
            )
        return tree_map_only(torch.Tensor, Remote, result) if there else result


class Functions(TorchFunctionMode):
    """What torch does for "meta" tensors before any operation sees them."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.new_tensor:
            func, kwargs = torch.tensor, {"dtype": args[0].dtype, "device": args[0].device} | kwargs
            args = args[1:]
        if func in (torch.tensor, torch.as_tensor) and not isinstance(args[0], torch.Tensor):
            device = kwargs.pop("device", None) or torch.get_default_device()
            return func(*args, **kwargs, device="cpu").to(device)
        if func is torch.Tensor.__getitem__ and isinstance(args[1], list):
            args = args[0], torch.tensor(args[1], device="cpu")
        if func is torch.Tensor.tolist or (func is torch.Tensor.numpy and kwargs.get("force")):
            return func(args[0].detach().cpu())
        return func(*args, **kwargs)


class Gpu:
    def __init__(self):
        self.operations, self.device = Operations(), DEVICE
        self.stalls = self.operations.stalls

    def default(self):
        """Within it, new tensors are on this GPU."""
        return torch.device(DEVICE)


@pytest.fixture
def gpu_module(monkeypatch):
    """`swarm.backend.gpu`, on numba's CUDA simulator."""
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    numba.config.reload_config()
    from swarm.backend import gpu

    return gpu


@pytest.fixture
def gpu(gpu_module, monkeypatch):
    """Kernels run as compiled loops, which is quick."""

    def here(value):
        if isinstance(value, kernel.Records):
            return kernel.Records(value.tensor.held, value.dtype)
        return value.held if isinstance(value, Remote) else value

    def launch(body, count, arguments, scratch, parts=None):
        with _disable_current_modes():
            arguments = tree_map(here, arguments)
            if parts is None:
                kernel._loop(body)(
                    count,
                    *kernel._as_arrays(tree_map_only(torch.Tensor, torch.detach, arguments)),
                    *scratch,
                )
            else:
                linking.prepare(body, *arguments, [Struct([each]) for each in scratch])(count)

    def address(part, kinds):
        return linking.address_of(part, kinds, on_cpu=True)

    monkeypatch.setattr(gpu_module, "label_of", address)
    yield from _pretend(monkeypatch, gpu_module, launch)


@pytest.fixture
def simulated_gpu(gpu_module, monkeypatch):
    """Kernels go through `backend.gpu` and the simulator, which runs their threads in Python."""

    def to_device(array):
        return array.astype((np.record, array.dtype) if array.dtype.names else array.dtype)

    def as_cuda_array(tensor, sync):
        assert not tensor.requires_grad, "CUDA's array interface refuses this"
        return tensor.held.detach().numpy()

    cuda = gpu_module.cuda
    monkeypatch.setattr(cuda, "as_cuda_array", as_cuda_array, raising=False)
    monkeypatch.setattr(cuda, "to_device", to_device)
    monkeypatch.setattr(gpu_module, "_stream", lambda: 0)
    monkeypatch.setattr(gpu_module, "BLOCK", 2)
    yield from _pretend(monkeypatch, gpu_module, gpu_module.launch)


def _caller():
    frames = (frame for frame, _ in traceback.walk_stack(None))
    own = (f.f_code.co_qualname for f in frames if f.f_globals["__name__"].startswith("swarm"))
    return next(own, "the test")


def _pretend(monkeypatch, gpu_module, launch):
    pretended = Gpu()
    operations = pretended.operations

    uploaded = {}

    def recorded_launch(*arguments):
        arrays = {id(a): a for a in tree_leaves(arguments) if isinstance(a, np.ndarray)}
        assert not operations.graph or arrays.keys() <= uploaded.keys(), "a graph cannot upload"
        uploaded.update(arrays)
        operations.record(launch, *arguments)
        launch(*arguments)

    monkeypatch.setattr(gpu_module, "launch", recorded_launch)
    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", operations.capturing)
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: operations.sync_mode)
    switch = functools.partial(setattr, operations, "sync_mode")
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", switch)
    with operations, Functions():
        yield pretended
    for module in (apply, scenario):  # their programs hold this stand-in's addresses
        module._program.cache_clear()
