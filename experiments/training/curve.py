"""Where in a run the points of its learning curve lie."""

import bisect

CURVE_POINTS = 20  # after the one at step 0, evenly over the budget
EARLY_POINTS = 5  # before the first of those, each at half the next one's share

EVEN_GRID = tuple(point / CURVE_POINTS for point in range(CURVE_POINTS + 1))
# A quick learner has done most of its learning by the first even point.
EARLY_GRID = tuple(EVEN_GRID[1] / 2**halvings for halvings in range(1, EARLY_POINTS + 1))
GRID = tuple(sorted(EVEN_GRID + EARLY_GRID))  # as shares of the budget


def points_due(spent: float) -> int:
    """How many points lie at or before this share of the budget."""
    return bisect.bisect_right(GRID, spent)
