import torch
from hypothesis import settings

torch.set_num_threads(1)
settings.register_profile("swarm", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("swarm")
