"""Experience on the scale that networks learn from."""

from dataclasses import replace

from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import View
from swarm.core.noise import generator
from swarm.learners.madrl.parts.bonuses import make_bonus
from swarm.learners.madrl.parts.descent import GradientRecipe
from swarm.learners.madrl.parts.experience import Windows
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena
from swarm.rollout.match import Transition

SAMPLED_WORLDS = 64  # whose observations and states are enough for their moments
LEAST_REWARD = 0.05  # or a small cost would seem large until the first real reward is found


class Scales(Stateful):
    """Standardises observations and states, divides rewards by their typical size, adds a bonus.

    Rewards keep their sign: a shift would change how much an early ending is worth.
    """

    saved = ("states", "rewards", "bonus")

    def __init__(
        self, recipe: GradientRecipe, arena: Arena, state_size: int, scale_rewards: bool = False
    ) -> None:
        self.states, self.rewards = Normaliser.blank(state_size), Normaliser.blank(1)
        self.bonus = make_bonus(recipe.bonus, arena.spec, generator(arena.seed, "bonus"))
        self.bonus_weight, self.scale_rewards = recipe.bonus_weight, scale_rewards

    def see(self, steps: Transition, policy: NeuralPolicy) -> NeuralPolicy:
        """Count these steps in, here and in the policy's own normaliser."""
        view, some = steps.view, (slice(None), slice(SAMPLED_WORLDS))
        self.rewards = self.rewards.including(moments(steps.reward[..., None], view.alive))
        if view.state.shape[-1]:
            self.states = self.states.including(moments(view.state[some], view.alive[some].any(-1)))
        policy = policy.having_seen(moments(view.observation[some], view.alive[some]))
        if self.bonus:
            self.bonus.learn(self._standardised(steps, policy))
        return policy

    def __call__(self, windows: Windows, policy: NeuralPolicy) -> Windows:
        steps = self._standardised(windows.steps, policy)
        count, _, squares = self.rewards.moments.float()
        reward, typical = (
            steps.reward,
            (squares / count.clamp_min(1)).sqrt().clamp_min(LEAST_REWARD),
        )
        if self.bonus:
            bonus = self.bonus(steps) * (steps.view.alive & steps.reached.alive)
            reward = reward + self.bonus_weight * typical * bonus
        reward = reward / typical if self.scale_rewards else reward
        return replace(windows, steps=replace(steps, reward=reward))

    def _standardised(self, steps: Transition, policy: NeuralPolicy) -> Transition:
        def scaled(view: View) -> View:
            observation = policy.normaliser(view.observation)
            return replace(view, observation=observation, state=self.states(view.state))

        return replace(steps, view=scaled(steps.view), reached=scaled(steps.reached))
