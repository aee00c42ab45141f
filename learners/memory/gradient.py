"""What gradient learners need. The factors count the copies that are alive at the peak."""

from dataclasses import replace

from torch import nn

from swarm.learners.common.options import ReplayOptions
from swarm.learners.common.replay import ReplayBuffer
from swarm.learners.loops.off_policy import OffPolicy
from swarm.learners.loops.on_policy import OnPolicy
from swarm.learners.loops.q_learning import QLearning
from swarm.learners.marl.rial import RIALLearner
from swarm.learners.memory.sizes import FLOAT, Need, Sizes, is_perceptron
from swarm.learners.rl.q_learning import TabularLearner
from swarm.learners.rl.reinforce import MonteCarlo
from swarm.learners.rl.trpo import TrustRegion

SCALARS = 12 * FLOAT  # an agent's values, returns, discounts and so on, at one step
FEWER_STEPS = "learner.worlds or learner.rollout_length"
SMALLER_BATCHES = "learner.batch_size, learner.updates_per_target or learner.rollout_length"


def on_policy(learner: OnPolicy, sizes: Sizes) -> list[Need]:
    recipe, actor, critic = learner.recipe, sizes.network, learner.critic
    steps, parts = recipe.worlds * recipe.rollout_length, min(recipe.minibatches, recipe.worlds)
    step = 2 * sizes.transition(learner.uses_state) + 4 * sizes.outputs + 2 * sizes.memory
    step += 2 * sizes.critic_inputs(critic) * (learner.uses_state or bool(sizes.memory))
    step += SCALARS * sizes.agents
    gradients = (sizes.backward(actor) + sizes.critic_backward(critic)) / parts
    if isinstance(learner, TrustRegion):  # on the whole rollout, and with second derivatives
        gradients += (2.5 if is_perceptron(actor) else 1) * sizes.backward(actor)
    rollout = steps * (step + gradients) + recipe.worlds * sizes.world
    return [
        _weights(learner.weights.numel() + 2 * actor.size * isinstance(learner, TrustRegion)),
        Need(rollout, f"a rollout of {steps:,} steps", FEWER_STEPS),
    ]


def reinforce(learner: MonteCarlo, sizes: Sizes) -> list[Need]:
    worlds = learner.recipe.worlds
    step = 2 * sizes.transition(state=True) + 4 * sizes.outputs + sizes.backward(sizes.network)
    episodes = Need(worlds * sizes.horizon * step, f"{worlds:,} episodes", "learner.worlds")
    return [_weights(learner.weights.numel()), episodes]


def tabular(learner: TabularLearner, sizes: Sizes) -> list[Need]:
    steps = learner.recipe.worlds * learner.recipe.rollout_length
    hashing = 6 * sizes.inputs(sizes.network) + 4 * sizes.outputs  # in int64
    return [
        Need(4 * FLOAT * sizes.network.size, "the table", "the team's size", lasting=True),
        Need(steps * (sizes.transition(True) + hashing), f"{steps:,} steps", FEWER_STEPS),
    ]


def q_learning(learner: QLearning, sizes: Sizes) -> list[Need]:
    sizes = replace(sizes, is_slow=learner.recipe.exploration in ("noisy", "bootstrapped"))
    layers = learner.mixer.module.modules() if learner.mixer else ()
    mixer = FLOAT * sum(layer.out_features for layer in layers if isinstance(layer, nn.Linear))
    mixer *= sizes.network.head.count
    if learner.mixer and learner.mixer.uses_observations:  # its layers run for each agent
        mixer *= sizes.agents
    targets = (2.2 if learner.recipe.head == "categorical" else 1.5) * sizes.outputs + mixer
    gradients = sizes.backward(sizes.network) + 2 * sizes.outputs + 2 * mixer
    if learner.recipe.head == "quantile":  # each against each
        gradients += FLOAT * sizes.agents * sizes.network.head.count**2
    return [
        _weights(learner.weights.numel()),
        *_replayed(learner.recipe, learner.replay, sizes, targets, gradients),
    ]


def rial(learner: RIALLearner, sizes: Sizes) -> list[Need]:
    gradients = sizes.backward(sizes.network)
    return [
        _weights(sizes.network.size),
        *_replayed(learner.recipe, learner.replay, sizes, 3 * sizes.outputs, gradients),
    ]


def off_policy(learner: OffPolicy, sizes: Sizes) -> list[Need]:
    recipe, critic = learner.recipe, learner.critic
    targets = 4 * sizes.critic_inputs(critic) + 6 * sizes.outputs + SCALARS * sizes.agents
    critics = recipe.n_critics * sizes.critic_backward(critic)
    gradients = 2 * sizes.critic_inputs(critic) + critics + sizes.backward(sizes.network)
    return [
        _weights(sizes.network.size + learner.critic_weights.numel()),
        *_replayed(recipe, learner.replay, sizes, targets, gradients),
    ]


def _replayed(
    options: ReplayOptions, replay: ReplayBuffer, sizes: Sizes, targets: float, gradients: float
) -> list[Need]:
    """`targets` and `gradients` are the bytes that working those out takes for one step."""
    step = replay.bytes / replay.capacity / options.rollout_length
    batch = options.batch_size * options.rollout_length
    drawn = batch * min(options.updates, options.updates_per_target)
    targets += 2 * step + 2 * sizes.memory + sizes.forward(sizes.network) / 2
    copies = 1.3 if sizes.plays_compiled else 2  # step by step, it is stacked at its end
    rollout = options.worlds * (copies * step * options.rollout_length + sizes.world)
    return [
        Need(replay.bytes, "the replay buffer", "learner.buffer_size", lasting=True),
        Need(drawn * targets + batch * gradients, "a round of updates", SMALLER_BATCHES),
        Need(rollout, f"a rollout of {options.worlds:,} worlds", FEWER_STEPS),
    ]


def _weights(count: int) -> Need:
    """With their gradient, Adam's two moments, a target, and the results of a step."""
    return Need(8 * FLOAT * count, f"{count:,} weights", "learner.hidden", lasting=True)
