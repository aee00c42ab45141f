"""The other spellings of options, which flags, Python and stored configs all accept."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from swarm.core.errors import UsageError, plain

# An alias sets each of these options that the learner has.
ALIASES = {
    "batch": ("batch_size",),
    "critic": ("critic_hidden",),
    "critics": ("n_critics",),
    "decay": ("weight_decay",),
    "delay": ("policy_delay",),
    "deviation": ("init_std",),
    "divergence": ("target_kl",),
    "entropy": ("entropy_coef",),
    "explore": ("exploration_steps",),
    "hall": ("hall_of_fame",),
    "head_rate": ("head_lr",),
    "lookahead": ("n_step",),
    "max_norm": ("max_grad_norm",),
    "network": ("network_class",),
    "noise": ("exploration_noise",),
    "polyak": ("tau",),
    "priority": ("per_alpha",),
    "rate": ("lr",),
    "rate_halves": ("lr_half_life",),
    "replay": ("buffer_size",),
    "restraint": ("action_l2",),
    "sigma_rate": ("sigma_lr",),
    "smoothing": ("target_noise", "variance_smoothing"),
    "span": ("v_max",),
    "trace": ("td_lambda", "gae_lambda"),
    "window": ("rollout_length",),
}
SETS_SEVERAL = "smoothing"  # cem-rl has both of its options, so either may be given beside it


def meanings(cls: type, name: str) -> list[str]:
    """The options of a dataclass that a name stands for. An option's own name comes first."""
    known = [field.name for field in dataclasses.fields(cls)]
    own = [option for option in known if plain(option) == plain(name)]
    return own or [option for option in ALIASES.get(plain(name), ()) if option in known]


def usual_name(option: str) -> str:
    """As users write it. No field can be called `network`, because a Recipe's method is."""
    return "network" if option == "network_class" else option


def aliases_of(cls: type, option: str) -> list[str]:
    """The other names that set this option of a dataclass."""
    return [alias for alias in ALIASES if alias != option and option in meanings(cls, alias)]


def own_names(cls: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options under the names that a dataclass has for them. Unknown ones stay as they are."""
    given = {plain(key): value for key, value in options.items()}
    renamed = {}
    for key, value in options.items():
        names = meanings(cls, key)
        if not names and plain(key) in getattr(cls, "ignored", ()):
            _check_constant(cls, plain(key), value)
        elif not names or plain(names[0]) == plain(key):
            renamed[key] = value
        else:
            for name in names:
                if name not in given:
                    renamed[name] = value
                elif given[name] != value and plain(key) != SETS_SEVERAL:
                    raise UsageError(
                        f"{key} is another name for {name}, and they are given as {value!r} "
                        f"and {given[name]!r}; keep one"
                    )
    return renamed


def overridden_by(name: str) -> list[str]:
    """The other spellings whose values give way when `name` is given later."""
    aliases = [alias for alias, names in ALIASES.items() if name in names and alias != SETS_SEVERAL]
    return [*ALIASES.get(name, ()), *aliases]


def _check_constant(cls: type, name: str, value: object) -> None:
    constant = getattr(cls, name, None)
    if constant is not None and plain(str(value).strip("'\" ")) != constant:
        raise UsageError(f"this learner is defined by {name}={constant}, not {value}")
