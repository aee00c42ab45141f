"""How a process computes: kernels, the GPU, threads and memory."""
