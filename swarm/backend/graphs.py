"""CUDA graphs: the launches of a function are recorded once, and then replayed by one call."""

import functools
import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from swarm.backend import gpu
from swarm.core.batch import map_tensors

T = TypeVar("T")


class Graphed(Generic[T]):
    """A pure function of tensors on a GPU, with a graph for each set of shapes that it is given.

    One that makes the host wait cannot be recorded, and is called as it is.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self._ways: dict[str, Callable[..., T]] = {}

    def __call__(self, *arguments: Any) -> T:
        shapes = repr(map_tensors(_outline, arguments))
        if shapes not in self._ways:
            self._ways[shapes] = self._prepared(arguments)
        return self._ways[shapes](*arguments)

    def _prepared(self, arguments: tuple[Any, ...]) -> Callable[..., T]:
        inputs = map_tensors(lambda tensor: tensor.detach().clone(), arguments)

        def run() -> T:
            return map_tensors(lambda tensor: tensor, self._function(*inputs))  # defers nothing

        run()  # compiles the kernels, and uploads their constants
        if _waits(run):
            logging.getLogger("swarm").info("A step reads from the GPU, so it gets no CUDA graph.")
            return self._function
        graph = torch.cuda.CUDAGraph()
        with gpu.holding() as constants, torch.cuda.graph(graph, capture_error_mode="relaxed"):
            outputs = run()

        @torch.no_grad()
        def replay(*given: Any, constants: object = constants) -> T:
            map_tensors(Tensor.copy_, inputs, given)
            graph.replay()
            # The next replay overwrites the outputs. What they share is copied once.
            return map_tensors(functools.cache(Tensor.clone), outputs)

        return replay


def _outline(tensor: Tensor) -> Any:
    return tensor.shape, tensor.dtype


def _waits(run: Callable[[], object]) -> bool:
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        run()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(before)
    return False
