"""CMA-ES (Hansen and Ostermeier, 2001), by way of pycma.

Candidates are drawn from N(mean, sigma^2 C). The mean moves to a weighted average of the better
half. C grows along the steps that were selected, and sigma grows while successive steps point the
same way. pycma has those updates; this file gives it Swarm's random numbers, and makes it resume.
"""

import itertools
import math
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.core.noise import derive_seed
from swarm.core.options import option
from swarm.learners.common.ranking import centred_ranks
from swarm.learners.loops.evolution import EvolutionRecipe

FULL_BY_DEFAULT, FULL_AT_MOST = 500, 10_000  # weights


@dataclass(frozen=True)
class CMAES(EvolutionRecipe):
    """CMA-ES: a Gaussian whose step size and covariance adapt to the best candidates."""

    population: int = option(128, "candidates in a generation", ge=6, le=100_000)
    sigma: float = 0.15
    covariance: Literal["auto", "full", "diagonal"] = option(
        "auto", f"auto is full up to {FULL_BY_DEFAULT} weights"
    )

    def strategy(self, mean: Tensor, seed: int) -> "CovarianceSearch":
        size = len(mean)
        if self.covariance == "full" and size > FULL_AT_MOST:
            raise UsageError(
                f"a full covariance of {size:,} weights takes {8e-9 * size**2:.1f} GB a copy; "
                f"above {FULL_AT_MOST:,} weights, set learner.covariance=diagonal"
            )
        full = self.covariance == "full" or (self.covariance == "auto" and size <= FULL_BY_DEFAULT)
        return CovarianceSearch(self, mean, seed, full)


class CovarianceSearch:
    """pycma saves itself only as a pickle, so we store the ranks that it was told and replay them.

    If a replay under another pycma or BLAS ends elsewhere, the search goes on from the stored
    Gaussian and loses only its evolution paths.
    """

    def __init__(self, options: CMAES, mean: Tensor, seed: int, full: bool) -> None:
        self.options, self.seed, self.full, self.device = options, seed, full, mean.device
        self._begin({"mean": mean.double().cpu(), "sigma": options.sigma})

    @property
    def mean(self) -> Tensor:
        return torch.tensor(self._search.mean, dtype=torch.float32, device=self.device)

    @property
    def sigma(self) -> Tensor:
        """`[weight]` the standard deviations: the step size times the root of C's diagonal."""
        return torch.tensor(self._search.stds, device="cpu")

    def ask(self) -> Tensor:
        self._asked = self._search.ask()
        return torch.tensor(np.array(self._asked, np.float32), device=self.device)

    def tell(self, fitness: Tensor) -> None:
        ranks = centred_ranks(fitness).cpu()
        self._told.append(ranks)
        if ranks.any():  # pycma would take the order of equals for information
            self._search.tell(self._asked, (-ranks).tolist())
        self._search.sent_solutions.clear()

    def state_dict(self) -> dict[str, Any]:
        told = torch.stack(self._told) if self._told else torch.empty(0)
        return {"origin": self._origin, "told": told, "reached": self._gaussian()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._begin(state["origin"])
        for ranks in state["told"]:
            self.ask()
            self.tell(ranks)
        if not torch.equal(self._gaussian()["mean"], state["reached"]["mean"].cpu()):
            warnings.warn(
                "CMA-ES did not replay exactly under this pycma or BLAS; "
                "it goes on from the stored mean, step size and covariance",
                stacklevel=2,
            )
            self._begin(state["reached"])

    def _gaussian(self) -> dict[str, Any]:
        search = self._search
        arrays = {"mean": search.mean, "scaling": search.sigma_vec.scaling * np.ones(search.N)}
        if self.full:
            arrays["covariance"] = search.sm.C
        stored = {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}
        return {"sigma": float(search.sigma), **stored}

    def _begin(self, origin: dict[str, Any]) -> None:
        with warnings.catch_warnings(action="ignore"):
            import cma  # slow to import, and only this learner needs it

        seed, draws = derive_seed(self.seed, origin["sigma"]), itertools.count()

        def normal(count: int, size: int) -> Any:
            return self.options.directions(seed, count, size)(next(draws)).double().cpu().numpy()

        settings = {
            "popsize": self.options.population,
            "CMA_diagonal": not self.full,
            # These three keep pycma off numpy's global generator.
            "seed": math.nan,
            "randn": normal,
            "AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA,
            "verbose": -9,
            "verb_log": 0,
            "signals_filename": "",
        }
        if "scaling" in origin:
            settings["CMA_stds"] = origin["scaling"].cpu().numpy().copy()
        start = origin["mean"].cpu().numpy().copy()
        self._search = cma.CMAEvolutionStrategy(start, origin["sigma"], settings)
        if "covariance" in origin:
            self._search.sm.C = origin["covariance"].cpu().numpy().copy()
            self._search.sm.update_now(-1)
        self._origin = origin
        self._told: list[Tensor] = []
