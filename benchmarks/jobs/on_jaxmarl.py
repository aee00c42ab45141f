"""JaxMARL's side of each benchmark. Its package has no learner, so a fully jitted IPPO is here."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import jaxmarl
import job as shared
import optax
from job import Job, serve

GAMMA, GAE_LAMBDA, CLIP, ENTROPY_COEF, LR = 0.9, 0.95, 0.2, 0.01, 2e-3
PLAN = shared.IPPO


def tag(job: Job) -> float:
    env, steps = jaxmarl.make("MPE_simple_tag_v3"), 100
    key = jax.random.key(job.seed)
    script = {agent: jax.random.randint(key, (steps, job.worlds), 0, 5) for agent in env.agents}

    def step(carry: Any, actions: Any) -> Any:
        key, state = carry
        key, keys = split(key, job.worlds)
        observations, state, rewards, _, _ = jax.vmap(env.step)(keys, state, actions)
        return (key, state), (observations, rewards)  # kept, or the compiler would drop them

    play = jax.jit(lambda carry: jax.lax.scan(step, carry, script))
    carry = key, jax.vmap(env.reset)(jax.random.split(key, job.worlds))[1]

    def work() -> int:
        nonlocal carry
        carry, _ = jax.block_until_ready(play(carry))
        return steps * job.worlds

    return job.rate(work)


class IPPO:
    """One actor and one critic for all agents. Arrays are `[time, world, agent, ...]`."""

    def __init__(self, seed: int, activation: Any) -> None:
        self.activation = activation
        self.env = jaxmarl.make("MPE_simple_spread_v3")
        rounds = shared.MOST_STEPS // PLAN.collected
        lr = optax.linear_schedule(LR, 0, rounds * PLAN.updates)
        self.adam = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(lr, eps=1e-5))
        key, (actor, critic, worlds) = split(jax.random.key(seed), 3)
        seen, state = self.reset(worlds, PLAN.worlds)
        weights = layers(actor, seen.shape[-1], 5, 0.01), layers(critic, seen.shape[-1], 1, 1.0)
        self.carry = key, state, seen, weights, self.adam.init(weights)
        self._rounds = jax.jit(self._scan_rounds, static_argnums=1)
        self._judge = jax.jit(self._greedy_return)

    def train(self, rounds: int) -> int:
        self.carry = jax.block_until_ready(self._rounds(self.carry, rounds))
        return rounds * PLAN.collected

    def evaluate(self) -> float:
        return float(self._judge(self.carry[3][0]))

    def reset(self, key: Any, worlds: int) -> Any:
        seen, state = jax.vmap(self.env.reset)(jax.random.split(key, worlds))
        return self.stacked(seen), state

    def step(self, key: Any, state: Any, choice: Any) -> Any:
        actions = dict(zip(self.env.agents, choice.T, strict=True))
        keys = jax.random.split(key, len(choice))
        seen, state, rewards, done, _ = jax.vmap(self.env.step)(keys, state, actions)
        return self.stacked(seen), state, self.stacked(rewards), done["__all__"][:, None]

    def stacked(self, by_agent: dict[str, Any]) -> Any:
        return jnp.stack([by_agent[agent] for agent in self.env.agents], 1)

    def _scan_rounds(self, carry: Any, rounds: int) -> Any:
        return jax.lax.scan(lambda carry, _: (self._round(*carry), None), carry, length=rounds)[0]

    def _round(self, key: Any, state: Any, seen: Any, weights: Any, moments: Any) -> Any:
        def act(carry: Any, key: Any) -> Any:
            (state, seen), (choosing, moving) = carry, jax.random.split(key)
            logits = jax.nn.log_softmax(self._network(weights[0], seen))
            choice = jax.random.categorical(choosing, logits)
            reached, state, reward, done = self.step(moving, state, choice)
            return (state, reached), (seen, choice, pick(logits, choice), reward, done)

        def look_back(advantage: Any, step: Any) -> Any:
            error, going_on = step
            return (error + GAMMA * GAE_LAMBDA * going_on * advantage,) * 2

        def update(carry: Any, some: Any) -> Any:
            weights, moments = carry
            gradient = jax.grad(self._loss)(weights, [column[some] for column in rollout])
            change, moments = self.adam.update(gradient, moments)
            return (optax.apply_updates(weights, change), moments), None

        key, keys = split(key, PLAN.rollout_length)
        (state, last), steps = jax.lax.scan(act, (state, seen), keys)
        seen, choice, log_prob, reward, done = steps
        value = self._network(weights[1], jnp.concatenate([seen, last[None]]))[..., 0]
        errors = reward + GAMMA * ~done * value[1:] - value[:-1]
        advantage = jax.lax.scan(look_back, 0 * value[0], (errors, ~done), reverse=True)[1]
        columns = seen, choice, log_prob, advantage, advantage + value[:-1]
        rollout = [column.reshape(-1, *column.shape[3:]) for column in columns]
        key, keys = split(key, PLAN.epochs)
        order = jax.vmap(lambda key: jax.random.permutation(key, len(rollout[0])))(keys)
        learned, _ = jax.lax.scan(update, (weights, moments), order.reshape(PLAN.updates, -1))
        return key, state, last, *learned

    def _greedy_return(self, actor: Any) -> Any:
        def act(carry: Any, key: Any) -> Any:
            seen, state, reward, _ = self.step(
                key, carry[1], self._network(actor, carry[0]).argmax(-1)
            )
            return (seen, state), reward.mean()

        key, keys = split(jax.random.key(0), 25)
        return jax.lax.scan(act, self.reset(key, shared.EVAL_EPISODES), keys)[1].sum()

    def _loss(self, weights: Any, batch: list[Any]) -> Any:
        seen, choice, old, advantage, target = batch
        logits = jax.nn.log_softmax(self._network(weights[0], seen))
        ratio = jnp.exp(pick(logits, choice) - old)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
        error = self._network(weights[1], seen)[..., 0] - target
        entropy = -(jnp.exp(logits) * logits).sum(-1)
        return (0.25 * error**2 - gain - ENTROPY_COEF * entropy).mean()

    def _network(self, weights: list[Any], x: Any) -> Any:
        for matrix, bias in weights[:-1]:
            x = self.activation(x @ matrix + bias)
        return x @ weights[-1][0] + weights[-1][1]


def layers(key: Any, inputs: int, outputs: int, last_gain: float) -> list[Any]:
    shapes = list(itertools.pairwise((inputs, *shared.HIDDEN, outputs)))
    gains = [2**0.5] * len(shared.HIDDEN) + [last_gain]
    return [
        (jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1]))
        for key, shape, gain in zip(jax.random.split(key, len(shapes)), shapes, gains, strict=True)
    ]


def pick(values: Any, choice: Any) -> Any:
    return jnp.take_along_axis(values, choice[..., None], -1)[..., 0]


def split(key: Any, count: int) -> Any:
    """The key to go on with, and `count` to use."""
    keys = jax.random.split(key, count + 1)
    return keys[0], keys[1:]


def ippo(job: Job) -> float:
    learner = IPPO(job.seed, jax.nn.relu)
    return job.rate(lambda: learner.train(rounds=10))


def reach_target(job: Job) -> bool:
    learner = IPPO(job.seed, jnp.tanh)  # its own default, with which it learns much sooner
    for _ in range(shared.MOST_STEPS // shared.EVAL_EVERY):
        learner.train(shared.EVAL_EVERY // PLAN.collected)
        if learner.evaluate() >= shared.TARGET:
            return True
    return False


serve(tag, ippo, reach_target)
