"""One number of a result, as the user gets it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.constants import INFINITE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Name, Stretch
from symbayes.errors import DoesNotExist, ModelError
from symbayes.numeric.accuracy import ENOUGH, by_formula, relative_error
from symbayes.numeric.floats import Floats
from symbayes.numeric.linear import dense, matrix
from symbayes.numeric.precise import is_exact
from symbayes.numeric.scope import Between, Point, Unevaluable


class Numerical(float):
    """A number that came from quadrature or a numerical search, not from a formula."""

    def __repr__(self) -> str:
        return f"{float(self):.10g} (numerical)"

    __str__ = __repr__


class Tiny(float):
    """A number that is too small for a float, which holds 0 or what it can of it; `log10` is that of its size."""

    sign: float
    log10: float

    def scientific(self) -> tuple[float, int]:
        return self.sign * 10 ** (self.log10 % 1), math.floor(self.log10)

    def __repr__(self) -> str:
        return "{!r} (too small for a float: {:.4g}e{})".format(float(self), *self.scientific())

    __str__ = __repr__


class Infinite(DoesNotExist):
    """The result is infinite at these values."""


def as_float(sign: float, size: float, kind: type[float] = float) -> float:
    """From the sign and the logarithm of the size."""
    if size == np.inf:
        raise Infinite(f"the result is {'minus infinity' if sign < 0 else 'infinite'} at these values")
    if size > 709.7:
        about = f"{'-' if sign < 0 else ''}10^{size / math.log(10):.2f}"
        raise ModelError(f"the result is about {about}, which is too large for a float")
    value = float(sign) * math.exp(size) + 0.0
    if not -np.inf < size < -708:
        return kind(value)
    tiny = Tiny(value)
    tiny.sign, tiny.log10 = float(sign), float(size) / math.log(10)
    return tiny


def accurately(e: Expr, point: Point, floats: Floats, precise: bool) -> Any:
    """The value of a formula, or `Unevaluable`. With `precise`, it is right to its last digit where that can be had."""
    if not isinstance(e, sp.Expr):
        return bool(e)
    if type(inner := e.value if isinstance(e, Name) else e) is Stretch:
        return Between(*[float(x) if x in INFINITE else accurately(x, point, floats, precise) for x in inner.args])
    if shape(e):
        value = np.array(dense(matrix(floats, e)))
        if not np.isfinite(value).all():
            raise Unevaluable("a matrix is singular, or a number is beyond the range of floats")
        return value[..., 0] if (shape(e) or (1, 1))[1] == 1 else value
    if not (precise and is_exact(e)):
        value = floats.value(e)
        if np.isfinite(value) and (value or not precise) and relative_error(floats, e) < ENOUGH - 5 * precise:
            return float(value)
    value, off = by_formula(e, point, floats)
    if off > 0:  # it is 0, to hundreds of digits
        return 0.0
    mp = value.context
    return float(value) if 1e-307 < abs(value) < 1e308 else as_float(float(mp.sign(value)), float(mp.log(abs(value))))
