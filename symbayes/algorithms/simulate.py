"""Drawing a model's variables, parents first."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import columns, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, outermost
from symbayes.algorithms import helpers
from symbayes.derivation.answer import Answer
from symbayes.derivation.evaluate import Evaluator
from symbayes.distributions.compound import Censored, Mixture
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Point as PointMass
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.variable import Variable
from symbayes.numeric.floats import Floats
from symbayes.numeric.logs import Numbers
from symbayes.numeric.quadrature import Range
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.numeric.space import Space
from symbayes.probability.setting import Setting
from symbayes.syntax.letters import key_of

MOST_MEMBERS = 100_000  # of one variable
MOST_VALUES = 10**7  # of a count, that are given their probabilities
_X = sp.Dummy("x")
_ARRAYS: dict[str, Callable[..., Numbers]] = {
    "MultivariateNormal": lambda rng, mean, cov, **_: helpers.draw_normal_vector(rng, mean.ravel(), cov),
    "MultivariateT": lambda rng, df, loc, scale, **_: (
        loc.ravel() + helpers.draw_normal_vector(rng, 0 * loc.ravel(), scale) * np.sqrt(df / rng.chisquare(df))
    ),
    "MatrixNormal": lambda rng, mean, rowcov, colcov, **_: (
        mean + np.linalg.cholesky(rowcov) @ rng.standard_normal(mean.shape) @ np.linalg.cholesky(colcov).T
    ),
    "Dirichlet": lambda rng, alpha, **_: helpers.draw_dirichlet(rng, alpha.ravel()),
    "Multinomial": lambda rng, n, p, **_: rng.multinomial(int(n), p.ravel()),
    "Wishart": lambda rng, df, scale, **_: helpers.draw_wishart(rng, df, scale),
    "InverseWishart": lambda rng, df, scale, **_: np.linalg.inv(helpers.draw_wishart(rng, df, np.linalg.inv(scale))),
}


def simulate(joint: Joint, values: Mapping[Any, Any], rng: np.random.Generator) -> dict[str, Any]:
    """The variables that have no value, by name."""
    setting = Setting.of(joint)
    evaluator = Evaluator(Answer(sp.Tuple(*joint.constants)), setting)
    point, drawer = evaluator.bind(values), _Drawer(rng)
    wanted = [v for v in joint.variables if v.name not in point]
    with np.errstate(all="ignore"):
        evaluator.inside(point, Floats(point))
        for v in wanted:
            if v.improper:
                raise ModelError(f"`{v.name}` has an improper prior, from which nothing can be drawn; give it a value")
            _draw_members(v, setting.space, point, drawer)
    return {key_of(v.name): _as_given(point[v.name], v) for v in wanted}


def _places(plates: Sequence[Plate], point: Point) -> Iterator[Point]:
    """The point, with each combination of values of the indices."""
    if not plates:
        yield point
        return
    lo, hi = (int(Floats(point).value(end)) for end in plates[0][1:])
    for k in range(lo, hi + 1):
        yield from _places(plates[1:], point | {plates[0].i: float(k)})


def _draw_members(v: Variable, space: Space, point: Point, drawer: _Drawer) -> None:
    """They are put into the point one by one, since a member of a chain needs the one before it."""
    plates = space.plates_of(v.name)
    if not plates:
        x = drawer.draw(v, Floats(point))
        point[v.name] = Tensor(x) if shape(v.symbol) else x
        return
    if v.name not in point:
        every = list(itertools.islice(_places(plates, point), MOST_MEMBERS + 1))
        if not 0 < len(every) <= MOST_MEMBERS:
            raise ModelError(f"`{v.name}` can be drawn with 1 to {MOST_MEMBERS} members")
        sizes = [int(max(place[i] for place in every)) - first + 1 for i, first in zip(plates.indices, plates.firsts)]
        point[v.name] = Tensor(
            np.full([*sizes, *[int(Floats(point).value(n)) for n in shape(v.symbol) or ()]], np.nan), plates.firsts
        )
    for floats in map(Floats, _places(v.plates, point)):
        place = tuple(int(floats.value(i)) - first for i, first in zip(v.symbol.indices, plates.firsts))
        point[v.name].values[place] = drawer.draw(v, floats)


def _as_given(value: Any, v: Variable) -> Any:
    """As `evaluate` takes it: a vector is flat, and a ragged name is a list of lists."""

    def trimmed(a: Numbers) -> Any:
        if np.isnan(a).any():
            return [trimmed(row) for row in a if np.ndim(row) or not np.isnan(row)]
        return (a.astype(int) if v.span.discrete else a)[()]

    array = np.asarray(value.values if isinstance(value, Tensor) else value)
    found = trimmed(array[..., 0] if shape(v.symbol) and columns(v.symbol) is ONE else array)
    return found.item() if isinstance(found, np.generic) else found


class _Drawer:
    """A number is drawn by inverting a table of its distribution function, so any density will do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.tables = rng, dict[object, Callable[[float], float]]()

    def draw(self, v: Variable, floats: Floats) -> Any:
        try:
            if shape(v.symbol):
                return self._array(v, floats)
            return self._number(v.distribution, v.symbol, floats)
        except (Unevaluable, np.linalg.LinAlgError, ValueError) as error:
            raise ModelError(f"`{v.symbol}` cannot be drawn at these values: {error}") from None

    def _array(self, v: Variable, floats: Floats) -> Numbers:
        if v.distribution.name not in _ARRAYS:
            raise Unevaluable("a vector needs a named family")
        letters = {key: floats.given(e) for key, e in v.distribution.letters().items()}
        x = _ARRAYS[v.distribution.name](self.rng, **{key: getattr(e, "values", e) for key, e in letters.items()})
        return np.reshape(x, (len(x), -1)).astype(float)

    def _number(self, law: Distribution, symbol: Expr, floats: Floats) -> float:
        if law.family is Mixture:
            weights = np.array([floats.value(w) for _, w in law.parameters], float)
            return self._number(law.parts[self.rng.choice(len(weights), p=weights / weights.sum())], symbol, floats)
        lo, hi = (float(floats.value(end)) for end in law.support())
        if law.family is Censored:
            return float(np.clip(self._number(law.parts[0], symbol, floats), lo, hi))
        if law.family is PointMass:
            return lo
        density = subs(law.density(symbol, lambda *_: ONE), {symbol: _X})
        inputs = [floats.given(e) for e in outermost(density, lambda e: _X not in free(e)) if free(e)]
        key = density, lo, hi, *[np.asarray(getattr(x, "values", x)).tobytes() for x in inputs]
        if key not in self.tables:
            table = _of_counts if law.discrete else _of_reals
            self.tables[key] = table(  # a power may overflow far out, where there is no mass
                lambda x: np.nan_to_num(
                    floats.inner({_X: x}).size(density) + 0 * x, nan=-np.inf, posinf=-np.inf, neginf=-np.inf
                ),
                lo,
                hi,
            )
        return self.tables[key](self.rng.random())


def _weights(logs: Numbers) -> Numbers:
    if not np.isfinite(logs.max()):
        raise Unevaluable("its density has no finite total")
    return np.exp(logs - logs.max())


def _of_counts(log_mass: Callable[[Numbers], Numbers], lo: float, hi: float) -> Callable[[float], float]:
    """The table grows until its outer part holds nothing."""
    for reach in (10.0**k for k in range(2, 8)):
        centre = np.clip(0, lo, hi)
        x = np.arange(max(lo, centre - reach), min(hi, centre + reach) + 1)
        weights = _weights(log_mass(x))
        if (x[0], x[-1]) == (lo, hi) or weights[abs(x - centre) > reach / 2].sum() < 1e-6 * weights.sum():
            below = np.cumsum(weights) / weights.sum()
            return lambda share: float(x[np.searchsorted(below[:-1], share, "right")])
    raise Unevaluable(f"it may take more than {MOST_VALUES} values")


def _of_reals(log_density: Callable[[Numbers], Numbers], lo: float, hi: float) -> Callable[[float], float]:
    """Each pass puts more nodes where the last one found the mass."""
    span = Range(np.float64(lo), np.float64(hi))
    u = np.unique(np.clip(np.sinh(np.linspace(-6.4, 6.4, 1001)), span.first, span.last))
    for _ in range(6):
        nodes, (x, slope) = u, span.place(u)
        weights = _weights(log_density(x) + slope)
        below = np.concatenate([[0], np.cumsum((weights[1:] + weights[:-1]) * np.diff(u))])
        u = np.union1d(u, np.interp(np.linspace(0, below[-1], 501), below, u))
    return lambda share: float(span.place(np.interp(share * below[-1], below, nodes))[0])
