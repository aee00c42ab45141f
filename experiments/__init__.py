"""Training, scoring, watching and comparing teams."""

import os

import lazy_loader

# On macOS torch and numpy compute through Accelerate, which takes no other limit on its threads.
os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")

# Names load on first use, so that `swarm --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
