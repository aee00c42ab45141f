"""Training, scoring, watching and comparing teams."""

import lazy_loader

# Names load on first use, so that `swarm --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
