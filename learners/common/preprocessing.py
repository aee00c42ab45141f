"""From experience as it was collected to the inputs and rewards that networks learn from."""

from dataclasses import replace

from torch import Tensor

from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import View
from swarm.core.noise import generator
from swarm.learners.common.batches import Sequences
from swarm.learners.common.bonuses import make_bonus
from swarm.learners.common.deaths import PosthumousReturns
from swarm.learners.common.options import GradientOptions
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena
from swarm.rollout.steps import Transition

SAMPLED_WORLDS = 64  # their observations and states are enough for the moments
MIN_REWARD_RMS = 0.05  # or a small cost would seem large until the first real reward is found


class Preprocessor(Stateful):
    """Standardises observations and states, and makes the rewards that a learner trains on.

    It adds any exploration bonus and what the dead are paid, and may scale the rewards.
    They are never shifted, since that would change how much an early ending is worth.
    """

    saved = ("state_normaliser", "reward_normaliser", "bonus", "deaths")

    def __init__(
        self, options: GradientOptions, arena: Arena, state_size: int, scale_rewards: bool = False
    ) -> None:
        self.state_normaliser = Normaliser.blank(state_size)
        self.reward_normaliser = Normaliser.blank(1)
        self.bonus = make_bonus(options.bonus, arena.spec, generator(arena.seed, "bonus"))
        self.deaths = PosthumousReturns(arena, options.gamma)
        self.bonus_weight, self.scale_rewards = options.bonus_weight, scale_rewards

    def __call__(self, sequences: Sequences, policy: NeuralPolicy) -> Sequences:
        sequences = self.deaths(sequences)
        steps = self._standardised(sequences.steps, policy)
        reward, posthumous, reward_rms = steps.reward, sequences.posthumous, self.reward_rms()
        if self.bonus:
            bonus = self.bonus(steps) * (steps.view.alive & steps.reached.alive)
            reward = reward + self.bonus_weight * reward_rms * bonus
        if self.scale_rewards:
            reward = reward / reward_rms
            posthumous = None if posthumous is None else posthumous / reward_rms
        return replace(sequences, steps=replace(steps, reward=reward), posthumous=posthumous)

    def update(self, steps: Transition, policy: NeuralPolicy) -> NeuralPolicy:
        """Count in fresh steps. Returns the policy, whose own normaliser has counted them too."""
        view, some = steps.view, (slice(None), slice(SAMPLED_WORLDS))
        rewards = moments(steps.reward[..., None], view.alive)
        self.reward_normaliser = self.reward_normaliser.including(rewards)
        if view.state.shape[-1]:
            states = moments(view.state[some], view.alive[some].any(-1))
            self.state_normaliser = self.state_normaliser.including(states)
        observation = policy.network.spec.layout.without_junk(view.observation[some])
        policy = policy.having_seen(moments(observation, view.alive[some]))
        self.deaths.learn(steps)
        if self.bonus:
            self.bonus.learn(self._standardised(steps, policy))
        return policy

    @property
    def normalisers(self) -> list[Normaliser]:
        """Those that a critic's weights go with."""
        return [self.state_normaliser, self.reward_normaliser]

    @normalisers.setter
    def normalisers(self, both: list[Normaliser]) -> None:
        self.state_normaliser, self.reward_normaliser = both

    def reward_rms(self) -> Tensor:
        count, _, squares = self.reward_normaliser.moments.float()
        return (squares / count.clamp_min(1)).sqrt().clamp_min(MIN_REWARD_RMS)

    def _standardised(self, steps: Transition, policy: NeuralPolicy) -> Transition:
        def standardised(view: View) -> View:
            observation = policy.normaliser(view.observation)
            return replace(view, observation=observation, state=self.state_normaliser(view.state))

        return replace(steps, view=standardised(steps.view), reached=standardised(steps.reached))
