"""The checker passes every built-in scenario, and names the method of each faulty one."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from swarm import Outcome, Scripted, UsageError
from swarm.experiments.authoring.checking import check_scenario
from swarm.scenarios.catalog import SCENARIOS
from swarm.scenarios.mpe.spread import Spread

GOOD = Spread(horizon=5)


@pytest.mark.parametrize("name", SCENARIOS)
def test_built_in_scenarios_pass(name):
    scenario = SCENARIOS[name]()
    check_scenario(replace(scenario, horizon=min(scenario.horizon, 6)))


def seen(world):
    return GOOD.observe(world)["agents"]


def paying(rewards=None, **rest):
    def resolve(before, after):
        outcome = replace(GOOD.resolve(before, after), **rest)
        return replace(outcome, rewards={"agents": rewards(after)}) if rewards else outcome

    return resolve


def writing_in_place(world):
    world.pose.numpy()[:, 0] += 1
    return world


def with_luck_of_its_own(world):
    draw = np.random.default_rng().random((len(world.seed), 3, 2), np.float32)
    return GOOD.spawn(world).put("agents", torch.from_numpy(draw))


def with_one_generator_for_all_worlds(world):
    draw = torch.rand(len(world.seed), 3, 2, generator=torch.Generator().manual_seed(0))
    return GOOD.spawn(world).put("agents", draw)


FAULTS = [
    ("stage", lambda: None, "returns None, not a Stage"),
    ("stage", lambda: replace(GOOD.stage(), bodies=GOOD.stage().bodies[3:]), "has no agent"),
    ("spawn", lambda world: None, "returns None, not a World"),
    ("spawn", lambda world: world, "leaves every agent inactive"),
    ("spawn", with_luck_of_its_own, r"does not repeat itself \(result.pose"),
    ("spawn", with_one_generator_for_all_worlds, r"mixes worlds \(result.pose"),
    ("spawn", lambda w: GOOD.spawn(w).remember(n=torch.zeros(3)), r".*\['n'\] of shape \[3\]"),
    ("move", writing_in_place, "writes into world.pose"),
    (
        "move",
        lambda w: replace(w, pose=w.pose[..., :2]),
        r"returns world.pose of shape \[7, 6, 2\]",
    ),
    ("observe", seen, "returns Tensor, not a dict of observations"),
    ("observe", lambda w: {"robots": seen(w)}, r".*but the teams are \['agents'\]"),
    (
        "observe",
        lambda w: {"agents": seen(w).transpose(0, 1)},
        r".* shape \[3, 1, 18\], not \[world=1, agent=3, feature\]",
    ),
    ("observe", lambda w: {"agents": seen(w).double()}, ".*as torch.float64, not torch.float32"),
    ("observe", lambda w: {"agents": seen(w) / (4 - w.step.view(-1, 1, 1))}, ".*NaN or infinity"),
    ("observe", lambda w: {"agents": seen(w)[..., w.step[0] :]}, r".*feature=18\]"),
    ("observe", lambda w: {"agents": seen(w) - seen(w).mean()}, "mixes worlds"),
    ("observe", lambda w: w.position("agnets"), r"failed at test_checking.py:\d+: .*'agents'\?"),
    ("observe", lambda w: w.extras["fuel"], "failed at .*KeyError: 'fuel'"),
    ("resolve", paying(lambda w: w.pose[:, 0, 0]), r"returns rewards .* not \[world=7, agent=3\]"),
    ("resolve", paying(terminated=False), "returns bool, not a tensor, as `terminated`"),
    ("resolve", paying(metrics={"m": torch.tensor(1.0)}), r"returns the metric 'm' of shape \[\]"),
    ("resolve", lambda before, after: GOOD.resolve(after, before), ".*another seed or step"),
    (
        "resolve",
        lambda _, after: Outcome(after.remember(new=after.step), {}),
        r"leaves extras\['new'\] as torch.int64 \[7\], but spawn left it unset",
    ),
    ("state", lambda w: w.pose, r"returns a state of shape \[1, 6, 3\]"),
    ("legal", lambda w, _: torch.zeros(len(w.seed), 3, 5, dtype=torch.bool), ".*no choice"),
    ("neighbours", lambda w, _: w.grip[:, :3, None] + 4, "returns an index"),
    ("behaviour", lambda w, _: w.step.float(), "returns a behaviour"),
    ("field", lambda w, points: points, "returns a field"),
    ("policies", lambda _: {"mine": seen}, r"\('agents'\)\['mine'\] is not a policy"),
    ("policies", lambda _: {"mine": Scripted(seen)}, r".*commands of shape .*command=5\]"),
]


@pytest.mark.parametrize(("method", "function", "reason"), FAULTS)
def test_the_faulty_method_is_named(method, function, reason):
    faulty = dataclass(frozen=True)(
        type("Faulty", (Spread,), {method: staticmethod(function), "__module__": __name__})
    )
    with pytest.raises(UsageError, match=rf"^Faulty\.{method} ?{reason}"):
        check_scenario(faulty(horizon=5))
