"""The stock algorithms, and the loops and losses that a variant of one's own is built from.

`marl/`, `rl/`, `es/` and `hybrid/` have a file for each algorithm. Each names its loop in `loops/`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
