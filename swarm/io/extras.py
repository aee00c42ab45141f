"""Libraries that only some commands need."""

import importlib.util

from swarm.core.errors import UsageError

EXTRAS = {
    "cluster": ("distributed",),
    "cuda": ("numba_cuda",),
    "export": ("onnx", "onnxscript"),
    "tensorboard": ("tensorboard",),
    "tune": ("optuna",),
    "vmas": ("vmas",),
}


def require(extra: str) -> None:
    """Refuse, with the command that installs it, an extra that is missing."""
    for module in EXTRAS[extra]:
        if not importlib.util.find_spec(module):
            command = f'pip install -e ".[{extra}]"'
            raise UsageError(f"this needs {module}; in Swarm's source folder, run: {command}")
