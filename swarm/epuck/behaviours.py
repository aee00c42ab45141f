"""The six behaviours of AutoMoDe-Chocolate (Francesca et al., 2015).

They read an e-puck's observation as three vectors, each (ahead, left):

- p, the sum of the proximity readings along their sensors' directions, at most 1 long;
- L, the direction of the same sum of the light readings, or 0 in the dark;
- V, of `RangeAndBearing`.
"""

import math

from swarm.backend.kernel import HALF, ONE, TINY, ZERO, Array, device, f32
from swarm.epuck.robot import ANGLES, HEARD, LIGHT, PROJECTIONS, PROXIMITY

NAMES = "exploration", "stop", "phototaxis", "anti-phototaxis", "attraction", "repulsion"
EXPLORATION, STOP, PHOTOTAXIS, ANTI_PHOTOTAXIS, ATTRACTION, REPULSION = range(len(NAMES))

Vector2 = tuple[float, float]

_COS, _SIN = (tuple(f32(of(angle)) for angle in ANGLES) for of in (math.cos, math.sin))
_FAINT, _DARK = f32(0.1), f32(0.2)  # a vector that counts as none; a light reading that does
_ALMOST_ONE, _DIAGONAL = f32(1 - 1e-7), f32(math.sqrt(0.5))


@device
def behave(
    behaviour: int, parameter: float, readings: Array, spin: float, chance: float, wheels: Array
) -> float:
    """Set the left and the right of `wheels`. Returns the next `spin`.

    `parameter` is exploration's tau, or the alpha of attraction or repulsion. `spin` counts the
    steps that an explorer still has to turn, anticlockwise if it is above 0. `chance` is random.
    """
    if behaviour == STOP:
        wheels[0] = wheels[1] = ZERO
        return ZERO
    px, py = _proximity(readings)
    if behaviour == EXPLORATION:
        return _explore((px, py), parameter, spin, chance, wheels)
    alpha, avoidance = f32(int(parameter)), f32(5)
    if behaviour in (PHOTOTAXIS, ANTI_PHOTOTAXIS):
        (x, y), gain = _light(readings), ONE if behaviour == PHOTOTAXIS else -ONE
    elif behaviour == ATTRACTION:
        (x, y), gain, avoidance = _neighbours(readings), alpha, f32(6)
    else:
        (x, y), gain = _neighbours(readings), -alpha * alpha
    _follow(gain * x - avoidance * px, gain * y - avoidance * py, wheels)
    return ZERO


@device
def robots_heard(readings: Array) -> float:
    return f32(int(_twice_atanh(readings[HEARD]) + HALF))


@device
def _explore(p: Vector2, tau: float, spin: float, chance: float, wheels: Array) -> float:
    """Drive straight. After meeting an obstacle ahead, spin away from it for a random time."""
    if spin:
        turn = ONE if spin > 0 else -ONE
        wheels[0], wheels[1] = -turn, turn
        return spin - turn
    wheels[0] = wheels[1] = ONE
    ahead, left = p
    if ahead < 0 or ahead * ahead + left * left < _FAINT * _FAINT:
        return ZERO
    steps = f32(max(int(chance * tau), 1))
    return steps if left < 0 else -steps


@device
def _follow(ahead: float, left: float, wheels: Array) -> None:
    """The outer wheel runs at full speed, and the inner at the cosine of the vector's angle."""
    length = math.sqrt(ahead * ahead + left * left)
    inner = ahead / length if length >= _FAINT else ONE
    wheels[0], wheels[1] = (inner, ONE) if left > 0 else (ONE, inner)


@device
def _proximity(readings: Array) -> Vector2:
    ahead, left = _summed(readings, PROXIMITY)
    length = max(math.sqrt(ahead * ahead + left * left), ONE)
    return ahead / length, left / length


@device
def _light(readings: Array) -> Vector2:
    brightest = ZERO
    for sensor in range(len(_COS)):
        brightest = max(brightest, readings[LIGHT + sensor])
    if brightest <= _DARK:
        return ZERO, ZERO
    ahead, left = _summed(readings, LIGHT)
    length = max(math.sqrt(ahead * ahead + left * left), TINY)
    return ahead / length, left / length


@device
def _neighbours(readings: Array) -> Vector2:
    """V, from its four projections."""
    front_left = readings[PROJECTIONS] - readings[PROJECTIONS + 2]
    back_left = readings[PROJECTIONS + 1] - readings[PROJECTIONS + 3]
    length = math.sqrt(front_left * front_left + back_left * back_left)
    scale = _DIAGONAL * _twice_atanh(length) / max(length, TINY)
    return scale * (front_left - back_left), scale * (front_left + back_left)


@device
def _summed(readings: Array, first: int) -> Vector2:
    ahead, left = ZERO, ZERO
    for sensor in range(len(_COS)):
        ahead += readings[first + sensor] * _COS[sensor]
        left += readings[first + sensor] * _SIN[sensor]
    return ahead, left


@device
def _twice_atanh(x: float) -> float:
    x = min(max(x, ZERO), _ALMOST_ONE)
    return f32(math.log((ONE + x) / (ONE - x))) if x else ZERO
