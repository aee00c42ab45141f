from dataclasses import dataclass
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm.core.errors import UsageError, choose
from swarm.core.options import configure, count, describe, option


@dataclass(frozen=True)
class Options:
    robots: int = option(3, "how many", ge=1, le=1_000_000)
    wheel_noise: float = option(0.1, "how noisy", ge=0)
    hidden: tuple[int, ...] = option((8,), "widths", ge=1)
    mode: Literal["look-ahead", "plain"] = option("plain", "which")
    lit: bool = option(False, "whether")


@dataclass(frozen=True)
class OtherDefault(Options):
    robots: int = 5


@pytest.mark.parametrize("text", ["2M", "2m", "2e6", "2_000_000", " 2000k ", "2.0M", 2e6, "2E+6"])
def test_a_count_may_be_typed_in_many_ways(text):
    assert count(text, "steps") == 2_000_000


@pytest.mark.parametrize("text", ["1.5", "1,5", "many", "", "nan", "inf", "1e999", True])
def test_what_is_not_a_count_is_named(text):
    with pytest.raises(UsageError, match="steps must be a whole number"):
        count(text, "steps")


def test_values_and_names_as_typed():
    typed = {"Robots": "1k", "wheel-noise": "0.5", "hidden": "[16, 4]", "MODE": "Look_Ahead"}
    assert configure(Options, typed | {"lit": "yes"}) == Options(
        1000, 0.5, (16, 4), "look-ahead", True
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"robot": 1}, "did you mean 'robots'"),
        ({"robots": 0}, r"scenario\.robots should be greater than or equal to 1"),
        ({"robots": "1G"}, "less than or equal to 1000000"),
        ({"wheel_noise": "inf"}, "finite"),
        ({"wheel_noise": "nan"}, "wheel_noise"),
        ({"hidden": "8,0"}, "hidden"),
        ({"mode": "plane"}, "did you mean 'plain'"),
        ({"robots": 1, "ROBOTS": 2}, "twice"),
    ],
)
def test_a_bad_option_is_named(values, message):
    with pytest.raises(UsageError, match=message):
        configure(Options, values, "scenario")


def test_a_changed_default_keeps_its_help_and_limits():
    assert describe(OtherDefault)[0]["about"] == "how many"
    with pytest.raises(UsageError):
        configure(OtherDefault, {"robots": 0})


@given(st.sampled_from(["robots", "wheel_noise", "hidden", "mode", "lit"]), st.text(max_size=12))
def test_any_text_is_either_taken_or_refused_by_name(name, text):
    try:
        value = getattr(configure(Options, {name: text}), name)
    except UsageError as error:
        assert name in str(error)
    else:
        assert type(value) is type(getattr(Options, name))


def test_an_unknown_name_with_no_neighbour_lists_the_choices():
    with pytest.raises(UsageError, match="choose from one, two"):
        choose("zzz", ["one", "two"], "number")
