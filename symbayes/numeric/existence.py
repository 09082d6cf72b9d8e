"""Second opinions on "does not exist": numbers that would contradict it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.logs import Numbers
from symbayes.numeric.optimise import ArgMax
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.space import Space

POINTS = 2


def is_finite(integral: Expr, space: Space) -> bool:
    """Whether an integral or a sum plainly converges, at some ordinary values of its symbols."""
    if nesting(integral) > 1 or shape(integral.args[1][0]):
        return False
    return _somewhere(lambda point: Floats(point, Care.CAREFUL).size(integral), space.covering([integral]))


def has_maximum(search: ArgMax, space: Space) -> bool:
    """Whether a function of one variable has a maximum, at some ordinary values of the other symbols."""
    if search.count > 1 or nesting(search.objective):
        return False
    return _somewhere(lambda point: np.sum(search.solve(point)), space.covering([search.objective]))


def _somewhere(value: Callable[[Point], Numbers], space: Space) -> bool:
    with np.errstate(all="ignore"):
        for point in space.points(POINTS):
            with contextlib.suppress(Unevaluable):
                if np.isfinite(value(point)):
                    return True
    return False
