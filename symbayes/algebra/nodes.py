"""The kinds of expression that SymPy lacks."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeAlias

import mpmath
import sympy as sp
from sympy.core.expr import AtomicExpr

Expr: TypeAlias = sp.Expr


class Opaque(sp.Expr):
    """A node of ours, which SymPy is not to take for a number."""

    is_commutative = True
    is_number = False


class Kind(enum.StrEnum):
    """What a name stands for, which decides when it is written out and where the page defines it."""

    STATISTIC = enum.auto()  # a conventional one, which stays in results
    SUM = enum.auto()  # any other statistic
    PARAMETER = enum.auto()
    LOCAL = enum.auto()  # a parameter of one integral, which does not outlast it
    ESTIMATE = enum.auto()  # a step of the derivation defines it
    DESCRIBED = enum.auto()  # a sentence does
    CUT = enum.auto()  # where an integral is split, while its pieces are done
    TERM = enum.auto()  # a density or an average, under its usual notation


STATISTICS = (Kind.STATISTIC, Kind.SUM)


class Labelled(Opaque, AtomicExpr):
    """An expression that is shown as `label` and means `value`."""

    label: Hashable
    value: Expr
    kind: Kind

    def __new__(cls, label: Hashable, value: Expr, kind: Kind = Kind.PARAMETER) -> Self:
        self = sp.Basic.__new__(cls)
        self.label, self.value, self.kind = label, value, kind
        return self

    def _hashable_content(self) -> tuple[Hashable, Expr, Kind]:
        return self.label, self.value, self.kind

    __getnewargs__ = _hashable_content

    def _sympystr(self, printer: object) -> str:
        return str(self.label)


class Name(Labelled):
    """A short name such as x̄ or aₙ."""

    label: str


class Table(Name):
    """A name with indices, such as nₖ. `general` is its definition over `plates`; this one is at `indices`."""

    general: Table
    plates: tuple[Any, ...]
    indices: tuple[Expr, ...]
    omitted: int  # how many of the last indices are those of a member that it leaves out

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.label, self.value, self.kind, *self.indices, *[part for plate in self.plates for part in plate]

    def __reduce_ex__(self, protocol: Any) -> Any:
        general = None if self.general is self else self.general
        return Table.made, (self.label, self.value, self.kind, self.plates, self.omitted, self.indices, general)

    @classmethod
    def made(
        cls, label: str, value: Expr, kind: Kind, plates: tuple[Any, ...], omitted: int = 0,
        indices: tuple[Expr, ...] | None = None, general: Table | None = None,
    ) -> Table:  # fmt: skip
        self = cls(label, value, kind)
        self.plates, self.omitted, self.general = plates, omitted, self if general is None else general
        self.indices = tuple(plate[0] for plate in plates) if indices is None else indices
        return self

    def _sympystr(self, printer: object) -> str:
        return "_".join(map(str, (self.label, *self.indices)))


class Squared(sp.Symbol):
    """A square, such as σ², that is a variable in its own right."""

    @classmethod
    def of(cls, root: Expr) -> Self:
        return cls(f"{root.name}^2")

    @property
    def root(self) -> Expr:
        return sp.Symbol(self.name[:-2])


class Binder(Opaque):
    """A node whose arguments are a body, then a tuple that begins with the variable which it binds."""

    @property
    def free_symbols(self) -> set[Expr]:
        return {s for s in super().free_symbols if not s.has(self.args[1][0])}

    def _eval_subs(self, old: Expr, new: Expr) -> Expr | None:
        return self if old == self.args[1][0] else None


class SampleExtreme(Binder):
    """The largest or smallest of `expression` over an index: `SampleMax(x[i], (i, 1, n))`."""

    pick: Any

    def __new__(cls, expression: Expr, limits: Any) -> Any:
        return sp.Basic.__new__(cls, sp.sympify(expression, strict=True), sp.Tuple(*limits))

    def doit(self, **hints: Any) -> Expr:
        expression, (index, lo, hi) = self.args
        if not (lo.is_Integer and hi.is_Integer):
            return self
        return self.pick(*[expression.subs(index, k) for k in range(lo, hi + 1)])

    def _latex(self, printer: Any) -> str:
        return rf"\{self.pick.__name__.lower()}_{{{printer._print(self.args[1][0])}}} {printer._print(self.args[0])}"


class SampleMax(SampleExtreme):
    pick = sp.Max


class SampleMin(SampleExtreme):
    pick = sp.Min


class Order(Opaque):
    """`Order(x, k)` is the kth least member of the sample x."""

    def __new__(cls, sample: Expr, rank: Any) -> Any:
        return sp.Basic.__new__(cls, sample, sp.sympify(rank, strict=True))

    def is_whole(self, facts: Any) -> bool:
        return self.args[0] in facts.integers


class Indicator(sp.Function):
    """1 where the argument is at least 0, else 0."""


class Holds(Opaque):
    """`Holds(e₁, signs₁, e₂, signs₂, ...)` is 1 where each expression has one of its signs, else 0."""

    def sign_under(self, facts: Any) -> int:
        return 6  # nonnegative

    def is_whole(self, facts: Any) -> bool:
        return True


class Average(Opaque):
    """`Average(total, count)` is their ratio, or 0 for an empty group."""

    def sign_under(self, facts: Any) -> int:
        return facts.sign(self.args[0]) | 2  # or 0


class With(Opaque):
    """`With(f, (x[k], value), ...)` is f, with these members changed wherever it reads them, by whatever index."""


class Cases(Opaque):
    """`Cases(value₁, holds₁, value₂, holds₂, ..., otherwise)`. A value need not be defined outside its own case."""


class Stretch(Opaque):
    """`Stretch(lo, hi)` is every number between the two: a maximum that is reached on a whole interval."""


class Phi(sp.Function):
    """The standard normal distribution function."""


class PhiInverse(sp.Function):
    """The standard normal quantile."""


class BetaI(sp.Function):
    """`BetaI(x, a, b)` is the regularised incomplete beta function."""


class StudentCdf(sp.Function):
    """`StudentCdf(t, df)` is Student's distribution function."""


class Hyper(sp.Function):
    """`Hyper(p, a₁, ..., aₚ, b₁, ..., z)` is the generalised hypergeometric function."""


class HyperU(sp.Function):
    """Tricomi's confluent hypergeometric function U(a, b, z)."""


class ScipyQuantile(sp.Function):
    """A quantile with no formula; its arguments are the probability, then the family's shapes."""

    cdf: str
    inverse: str
    ends: tuple[float, float]

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_evalf(self, prec: int) -> Expr | None:
        """Far out, where floats would lose the probability, by bisection on the smaller tail."""
        if not all(argument.is_number for argument in self.args):
            return None
        q, shapes = self.args[0], list(map(float, self.args[1:]))
        below, above = (share.evalf(20, maxn=3000) for share in (q, 1 - q))
        if not (below.is_Number and above.is_Number):
            return None
        if min(below, above) > 1e-6:
            return sp.Float(float(self.numbers(float(below), *shapes)), precision=prec)
        lower = bool(below < above)
        with mpmath.workdps(30):
            root = least(lambda x: (self.tail(lower, x, *shapes) >= min(below, above)) == lower, *self.ends, False)
        return sp.Float(root, precision=prec)

    @staticmethod
    def tail(lower: bool, x: float, *shapes: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def numbers(cls, probability: Any, *shapes: Any) -> Any:
        """SciPy's inverse, which can be far off at large shapes; so it is put back in, and bisection mends it."""
        import numpy as np
        from scipy import special

        cdf, arrays = getattr(special, cls.cdf), np.broadcast_arrays(probability, *shapes)
        q, shapes = arrays[0], tuple(arrays[1:])
        x = np.array(getattr(special, cls.inverse)(*shapes, q))
        below, above = (cdf(*shapes, np.clip(x + side * (1e-10 * abs(x) + 1e-300), *cls.ends)) for side in (-1, 1))
        for k in map(tuple, np.argwhere((below > q * (1 + 1e-14)) | (above < q * (1 - 1e-14)))):
            x[k] = least(lambda t: cdf(*[shape[k] for shape in shapes], t) >= q[k], *cls.ends, False)  # noqa: B023
        kept = (q > 1e-300) & (q < 1 - 1e-12) & (abs(x) < 1e140)  # floats lose the probability, or the square of x
        return np.where(kept, x, np.nan)[()]


class BetaQuantile(ScipyQuantile):
    cdf, inverse, ends = "betainc", "betaincinv", (0.0, 1.0)

    @staticmethod
    def tail(lower: bool, x: float, *shapes: Any) -> Any:
        return mpmath.betainc(*shapes[:: 1 if lower else -1], 0, x if lower else 1 - mpmath.mpf(x), regularized=True)


class GammaQuantile(ScipyQuantile):
    cdf, inverse, ends = "gammainc", "gammaincinv", (0.0, math.inf)

    @staticmethod
    def tail(lower: bool, x: float, *shapes: Any) -> Any:
        return mpmath.gammainc(*shapes, *((0, x) if lower else (x,)), regularized=True)


class StudentQuantile(ScipyQuantile):
    cdf, inverse, ends = "stdtr", "stdtrit", (-math.inf, math.inf)

    @staticmethod
    def tail(lower: bool, x: float, *shapes: Any) -> Any:
        outer = BetaQuantile.tail(True, shapes[0] / (shapes[0] + mpmath.mpf(x) ** 2), shapes[0] / 2, 0.5) / 2
        return outer if lower == (x < 0) else 1 - outer


class Quantile(Binder):
    """`Quantile(F, (t, lo, hi), q, step)` is the least t with F ≥ q; `step` is 1 for an integer t, else 0."""

    def _eval_evalf(self, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        cdf, (t, lo, hi), q, step = self.args

        def at(x: float) -> Expr:
            return cdf.xreplace({t: sp.Rational(x)}).doit().evalf(20)

        root = least(lambda x: at(x) >= q, float(lo), float(hi), step)
        if step:
            return sp.Integer(round(root))
        return sp.Float(root, precision=prec) if abs(at(root) - q) < 1e-6 else None  # SymPy may have lost its digits


def least(holds: Callable[[float], bool], lo: float, hi: float, integer: bool) -> float:
    """The least x in lo..hi at which a monotone predicate holds, by doubling and then bisection."""
    lo, reach = lo - bool(integer), 1.0
    for _ in range(2200):
        x = (lo + hi) / 2 if hi - lo < 1e300 else lo + reach if lo > -1e300 else hi - reach if hi < 1e300 else 0.0
        x, reach = x // 1 if integer else x, min(reach * 2, 1e290)
        if not lo < x < hi:
            break
        lo, hi = (lo, x) if holds(x) else (x, hi)
    return hi


BINDERS = (sp.Sum, sp.Product, sp.Integral, Binder)
