"""The seam between a definition in plain torch and a kernel that only makes it faster."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Any])

_plain_only = ContextVar("plain_only", default=False)


def accelerated_by(kernel_name: str) -> Callable[[F], F]:
    """Let the function of this dotted name stand in for the decorated one.

    The kernel takes the same arguments, and returns NotImplemented for those that it cannot
    handle. It is imported at the first call, so a definition never imports its kernel.
    """
    kernel = functools.cache(lambda: pkgutil.resolve_name(kernel_name))

    def decorate(definition: F) -> F:
        @functools.wraps(definition)
        def dispatch(*arguments: Any, **named: Any) -> Any:
            # An export traces torch's operations, and cannot see into a kernel.
            if not (_plain_only.get() or torch.compiler.is_exporting()):
                result = kernel()(*arguments, **named)
                if result is not NotImplemented:
                    return result
            return definition(*arguments, **named)

        return cast(F, dispatch)

    return decorate


@contextlib.contextmanager
def plain_torch() -> Iterator[None]:
    """Within it, this thread runs accelerated functions as defined, and compiles no rollout."""
    token = _plain_only.set(True)
    try:
        yield
    finally:
        _plain_only.reset(token)


def is_plain_only() -> bool:
    return _plain_only.get()


def plain_gradients(
    function: Callable[..., Any], inputs: Sequence[Tensor], output_gradients: Sequence[Tensor]
) -> list[Tensor | None]:
    """A backward pass through the definition, for a kernel that is asked for second derivatives."""
    with plain_torch():
        outputs = function(*inputs)
    tracked = [tensor for tensor in inputs if tensor.requires_grad]
    gradients = iter(torch.autograd.grad(outputs, tracked, output_gradients, create_graph=True))
    return [next(gradients) if tensor.requires_grad else None for tensor in inputs]
