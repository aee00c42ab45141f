"""The options that choose between a paper's way and a cheaper one."""

from dataclasses import dataclass

import pytest
import torch

from swarm import Body, Controls, Noise, Outcome, Scenario, Stage, UsageError
from swarm.agents.files import load_policy, save_policy
from swarm.core.policy import Random
from swarm.learners import IDQN, MAPPO, losses
from swarm.learners.common.batches import Sequences
from swarm.learners.common.optimiser import Adam


@pytest.mark.parametrize(("stagger", "steps_seen"), [(True, 25), (False, 5)])
def test_a_staggered_rollout_has_steps_from_all_of_an_episode(trial, stagger, steps_seen):
    arena = trial("spread", "mappo").arena
    rollouts = [arena.collect(Random(arena.spec), 5, 10, stagger=stagger).steps for _ in range(15)]
    assert len(rollouts[5].view.step.unique()) == steps_seen
    assert not any(steps.terminated.any() for steps in rollouts)
    for steps in rollouts[5:]:  # only the first episodes are short
        assert (steps.reached.step[steps.truncated] == 25).all()


def test_staggered_worlds_resume_before_their_first_episodes_end(trial):
    original, restored = (trial("spread", "mappo").arena for _ in range(2))
    original.collect(Random(original.spec), 5, 10, stagger=True)
    restored.load_state_dict(original.state_dict())
    ours, theirs = (a.collect(Random(a.spec), 30, 10).steps for a in (original, restored))
    assert torch.equal(ours.truncated, theirs.truncated)
    assert torch.equal(ours.reward, theirs.reward)


@pytest.mark.parametrize(("parts", "kept"), [([2, 1], [0.6, 0.8, 0.1]), (None, [0.6, 0.8, 0.002])])
def test_a_large_gradient_shrinks_another_parts_only_if_they_are_clipped_together(parts, kept):
    adam = Adam(torch.zeros(3), lr=1)
    adam.clipped_apart = parts
    adam.step(torch.zeros(3), torch.tensor([30.0, 40, 0.1]), max_grad_norm=1)
    assert (10 * adam.mean).tolist() == pytest.approx(kept, rel=1e-4)
    assert adam.grad_norm.item() == pytest.approx(50, rel=1e-4)


@pytest.mark.parametrize("reshuffle", [True, False])
def test_each_epoch_has_every_world_once_and_new_minibatches_on_request(trial, reshuffle):
    seen = []

    class Watched(MAPPO):
        def policy_loss(self, log_prob, batch):
            seen.append(frozenset(batch.view.seed[0].tolist()))
            return super().policy_loss(log_prob, batch)

    run = trial("spread", "mappo")
    recipe = Watched(worlds=30, epochs=2, minibatches=4, reshuffle=reshuffle)
    recipe.build(run.arena, run.learner.policy).improve(run.arena)
    first, second = seen[:4], seen[4:]
    assert len(frozenset().union(*first)) == len(frozenset().union(*second)) == 30
    assert (set(first) != set(second)) == reshuffle


@pytest.mark.parametrize(("together", "updates_before"), [(1, [0, 1, 2]), (2, [0, 2]), (16, [0])])
def test_targets_are_computed_so_many_updates_ahead(trial, together, updates_before):
    seen = []

    class Watched(IDQN):
        def td_target(self, reward, discount, next_value, truncated):
            seen.append(learner.adam.updates)
            return losses.lambda_returns(reward, discount, next_value, truncated, 0)

    run = trial("climbing", "idqn")
    learner = Watched(updates=3, updates_per_target=together).build(run.arena, run.learner.policy)
    learner.improve(run.arena)
    assert seen == updates_before


@dataclass(frozen=True)
class Repeat(Scenario):
    """Nothing is seen, and the second step pays 1 for the same choice as the first."""

    def stage(self):
        controls = Controls(1, ((-1.0,), (1.0,)))
        return Stage((Body("agent", team="team", custom_controls=controls),))

    def spawn(self, world):
        return world.put("team", world.position("team"))

    def observe(self, world):
        return {"team": world.step[:, None, None].float()}

    def resolve(self, before, after):
        same = before.command[..., 0] == after.command[..., 0]
        return Outcome(after, {"team": same.float()}, after.step == 2)


@pytest.mark.parametrize("name", ["dial", "rial"])
@pytest.mark.parametrize(("last_action", "value"), [(True, 1), (False, 0.5)])
def test_an_agent_knows_a_random_action_of_its_own_only_as_an_input(
    trial, name, last_action, value
):
    options = {"hidden": (16,), "epsilon": 1, "rollout_length": 2, "scale_rewards": False}
    options |= {"lr": 0.02, "lr_half_life": 2000, "batch_size": 128}
    run = trial(Repeat(), name, last_action=last_action, **options).train(6000)
    policy, view = run.learner.policy, run.first_view()
    action, memory = policy.act(view, None, Noise(view.seed, view.step))
    q, _ = policy.outputs(run.arena.match.env.step({"team": action}).views["team"], memory)
    assert q[0, 0, action.item()].item() == pytest.approx(value, abs=0.15)


def test_a_replayed_sequence_has_the_memory_of_play(trial):
    run = trial("spread", "rial", last_action=True, normalise=False)
    policy = run.learner.policy
    first, second = (run.arena.collect(policy, 3, 4) for _ in range(2))
    replayed = Sequences.of(first, policy, False).memories(policy.network, policy.weights)
    torch.testing.assert_close(replayed[-1], second.memory)


def test_a_policy_file_keeps_its_last_action_and_a_learner_without_it_says_so(trial, tmp_path):
    save_policy(trial("spread", "dial", last_action=True).learner.policy, tmp_path)
    loaded = load_policy(tmp_path / "agents.safetensors")
    assert loaded.network.last_action
    with pytest.raises(UsageError, match="has last_action=true"):
        trial("spread", "dial", start=lambda _: loaded, last_action=False)
