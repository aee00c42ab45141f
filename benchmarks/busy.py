"""How much of its speed a run keeps beside a busy process: python benchmarks/busy.py"""

import statistics
import subprocess
import sys
import tempfile
import time

from swarm.experiments import train


def elapsed() -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        train("spread", "mappo", steps="100k", out=out, progress=False)
        return time.perf_counter() - start


def share_kept() -> float:
    alone = elapsed()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return alone / elapsed()
        finally:
            busy.kill()


if __name__ == "__main__":
    elapsed()  # loads the kernels
    shares = sorted(share_kept() for _ in range(5))
    print(f"{statistics.median(shares):.0%} ({shares[0]:.0%} to {shares[-1]:.0%})")
