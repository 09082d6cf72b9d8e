"""Putting the user's numbers into a result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import free, names, unindexed
from symbayes.algebra.facts import NEGATIVE, NONNEGATIVE, NULL, POSITIVE, Facts, Relation, less
from symbayes.algebra.matrices import Det, described, domain, shape
from symbayes.algebra.nodes import BINDERS, Expr, Labelled, Name
from symbayes.algebra.polynomial import linear
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError, NoClosedForm
from symbayes.numeric.floats import Floats
from symbayes.numeric.linear import dense, matrix
from symbayes.numeric.optimise import ArgMax
from symbayes.numeric.precise import Precise
from symbayes.numeric.scope import Block, Point, Series, Unevaluable
from symbayes.numeric.space import Space
from symbayes.render.terminal import words
from symbayes.steps.step import say
from symbayes.syntax.expressions import suggestion
from symbayes.syntax.letters import key_of


class Numerical(float):
    """A number that came from quadrature or a numerical search, not from a formula."""

    def __repr__(self) -> str:
        return f"{float(self):.10g} (numerical)"

    __str__ = __repr__


def needs(e: Expr, point: Point) -> frozenset[Expr]:
    """The symbols that `e` needs besides those of the point, which may give statistics in place of the data."""
    if e in point:
        return frozenset()
    if not any(isinstance(s, Name) for s in point) or isinstance(e, BINDERS) or e.is_Indexed or e.is_Symbol:
        return frozenset(s for s in free(e) if not s.is_Indexed and s not in point)
    return needs(e.value, point) if isinstance(e, Labelled) else frozenset().union(*[needs(a, point) for a in e.args])


def _block(s: Expr, array: Any) -> Block:
    """A vector or a matrix in its domain."""
    a, kind = array.reshape(-1, 1) if array.ndim < 2 else array, domain(s)
    if a.ndim != 2 or not a.size:
        raise ModelError(f"`{key_of(s)}` is {described(s)}")
    if kind == "definite" and not (
        a.shape == a.T.shape and np.allclose(a, a.T, rtol=1e-9, atol=0) and np.linalg.eigvalsh(a)[0] > 0
    ):
        raise ModelError(f"`{key_of(s)}` must be symmetric and positive definite")
    if (kind == "positive" and a.min() <= 0) or (kind in ("simplex", "counts") and a.min() < 0):
        raise ModelError(f"the entries of `{key_of(s)}` must be positive")
    if kind == "simplex" and abs(a.sum() - 1) > 1e-9:
        raise ModelError(f"the entries of `{key_of(s)}` must add up to 1")
    return Block(a)


class Evaluator:
    """Binds names to values, refuses those that break the conditions, and evaluates."""

    def __init__(self, answer: Answer, space: Space, facts: Facts, conditions: Iterable[Relation]) -> None:
        self.answer, self.facts, self.strict = answer, facts, frozenset(conditions)
        self.expressions = answer.expressions()
        self.space = space.covering([*self.expressions, *answer.variables])
        statistics = [
            n
            for e in (*self.expressions, *[r.expr for r in answer.support])
            for n in names(e)
            if n.kind in ("statistic", "sum")
        ]
        symbols = [*self.space.plates, *self.space.symbols]
        self.known = {key_of(s): s for s in (*statistics, *symbols)}
        self.moving = {unindexed(v) for v in answer.variables}
        self.maximised = set(answer.formula.variables) if isinstance(answer.formula, ArgMax) else set()

    def wanted(self) -> list[Expr]:
        """The symbols to give: the density's variables, then the rest by name."""
        used = frozenset().union(*[needs(e, {}) for e in (*self.expressions, *[r.expr for r in self.answer.support])])
        sizes = {s for base, plate in self.space.ranges.items() if base in used for s in free(plate.hi)}
        first = [unindexed(v) for v in self.answer.variables]
        sizes |= {n for s in used if s.is_Symbol for size in shape(s) or () for n in free(size)}
        return [*first, *sorted(used - sizes - self.moving - self.maximised, key=key_of)]

    def bind(self, values: Mapping[Any, Any], open_symbols: Iterable[Expr] = ()) -> Point:
        point: Point = {}
        for name, value in values.items():
            key = key_of(name)
            s = self.known.get(key) or self.known.get(key + "^2")
            if s is None:
                hint = suggestion(key, self.known) or f"; it takes {', '.join(map(key_of, self.wanted()))}"
                raise ModelError(f"this result has no symbol `{name}`{hint}")
            if s in point:
                raise ModelError(f"`{name}` is given twice")
            point[s] = self._value(s, value, squared=key not in self.known)
        for s, value in list(point.items()):
            if isinstance(value, (Series, Block)):
                for count, length in zip(self._dimensions(s), value.values.shape):
                    self._count(point, s, count, length)
        missing = frozenset().union(*[needs(e, point) for e in self.expressions]) - {*self.maximised, *open_symbols}
        if missing:
            missing = missing.intersection(self.wanted()) or missing  # a sample brings its size
            raise ModelError(f"give a value for {', '.join(sorted(map(key_of, missing)))}")
        return point

    def _value(self, s: Expr, value: Any, squared: bool) -> Any:
        try:
            array = np.asarray(value)
            whole = array.dtype.kind in "iub"
            array = array.astype(float, casting="unsafe" if array.dtype.kind in "OSU" else "same_kind", copy=False)
        except (TypeError, ValueError, OverflowError):
            raise ModelError(f"`{key_of(s)}` must be a real number or a sequence of them, not {value!r:.60}") from None
        if not whole and s not in self.moving and not np.isfinite(array.sum()) or array.ndim == 0 and np.isnan(array):
            raise ModelError(f"`{key_of(s)}` holds a missing or infinite value")
        if squared and np.any(array < 0):
            raise ModelError(f"`{key_of(s).removesuffix('^2')}` must be positive")
        if s in self.space.ranges:
            array = np.atleast_1d(array)
            if array.ndim != len(self._dimensions(s)) or not array.size:
                form = (
                    "a flat sequence of at least one number"
                    if len(self._dimensions(s)) == 1
                    else "a row for each observation"
                )
                raise ModelError(f"`{key_of(s)}` is a sample: give {form}")
            return Series(array, int(self.space.ranges[s].lo), whole)
        if shape(s):
            return _block(s, array)
        array = array**2 if squared else array
        return array if array.ndim else float(array)

    def _dimensions(self, s: Expr) -> tuple[Expr, ...]:
        plate = self.space.ranges.get(s)
        return (plate.count, *(shape(s[plate.i]) or ())[:1]) if plate else shape(s) or ()

    def _count(self, point: Point, s: Expr, count: Expr, length: int) -> None:
        sizes = [n for n in free(count) if n not in point]
        if len(sizes) == 1 and (line := linear(count, sizes[0])):
            point[sizes[0]] = float((length - Floats(point).value(line[1])) / Floats(point).value(line[0]))
        elif not sizes and np.any((expected := Floats(point).value(count)) != length):
            raise ModelError(
                f"shapes do not fit: `{key_of(s)}` has {' × '.join(map(str, point[s].values.shape))} values, but {count} = {np.max(expected):g}"
            )

    def _met(self, point: Point, floats: Floats, relation: Relation, closed: bool) -> Any:
        if needs(relation.expr, point) - self.space.plates.keys():
            return True
        if type(relation.expr) is Det:  # its size could overflow or underflow
            return (found := floats.log(relation.expr))[0] > 0 and found[1] > -np.inf
        value = self.space.at(point, relation.expr, floats)
        if free(relation.expr) & self.space.plates.keys():
            value = (
                np.min(value, axis=0)
                if relation.sign in (POSITIVE, NONNEGATIVE)
                else np.min(np.abs(value), axis=0)
                if relation.sign & NEGATIVE
                else np.max(np.abs(value), axis=0)
            )
        if relation.sign in (POSITIVE, NONNEGATIVE):
            return (
                value >= -1e-12 * (not self.moving & free(relation.expr))
                if closed or relation.sign & NULL
                else value > 0
            )
        return np.abs(value) < 1e-9 if relation.sign == NULL else value != 0

    def inside(self, point: Point, floats: Floats) -> Any:
        """Where the density's variables are in its support; anything else that is out of range is an error."""
        inside: Any = True
        for s, value in point.items():
            array = value.values if isinstance(value, (Series, Block)) else value
            if (s in self.facts.integers or (isinstance(s, Name) and self.facts.is_integer(s))) and not getattr(
                value, "whole", False
            ):
                whole = np.floor(array) == array
                if s in self.moving:
                    inside = inside & (whole.all() if isinstance(value, (Series, Block)) else whole)
                elif not np.all(whole):
                    raise ModelError(f"`{key_of(s)}` must be a whole number")
        relations = [r for r in self.facts.relations if r in self.strict or not self.moving & free(r.expr)]
        for s in point:
            if isinstance(s, Name):
                limits = [
                    Relation(s, NONNEGATIVE),
                    *[less(s, plate.count, False) for plate in self.space.plates.values()],
                ]
                relations += [r for r in limits if self.facts.decide(r)]
        for relation in self.answer.support:
            inside = inside & self._met(point, floats, relation, not self.facts.is_integer(relation.expr))
        for relation in relations:
            met = self._met(point, floats, relation, relation not in self.strict)
            if not np.all(met | np.logical_not(inside) if self.moving & free(relation.expr) else met):
                rank = ": its columns are linearly dependent, or there are too few rows" * (type(relation.expr) is Det)
                what = say(", so the design is not of full rank" + rank) if rank else say("")
                raise ModelError(words(say("these values break the condition {}{}", relation, what)))
        return inside

    def __call__(self, values: Mapping[Any, Any], precise: bool) -> Any:
        point, answer = self.bind(values), self.answer
        with np.errstate(all="ignore"):
            try:
                floats = Floats(point)
                inside = self.inside(point, floats)
                if isinstance(answer.formula, ArgMax):
                    found = list(map(Numerical, answer.formula.solve(point)))
                    return tuple(found) if len(found) > 1 else found[0]
                found = [self._one(e, point, floats, inside, precise) for e in self.expressions]
            except Unevaluable as reason:
                raise NoClosedForm(f"this could not be evaluated at these values: {reason}") from None
        return answer.shaped(found, np.array)

    def _one(self, e: Expr, point: Point, floats: Floats, inside: Any, precise: bool) -> Any:
        if not isinstance(e, sp.Expr):
            return bool(e)
        if shape(e):
            value = np.array(dense(matrix(floats, e)))
            return value[..., 0] if value.shape[-1] == 1 and (shape(e) or (1, 1))[1] == 1 else value
        if floats.ndim:
            value = floats.value(e)
            value = value if np.all(inside) else np.where(inside, value, 0.0)
            full = np.broadcast_shapes(*[v.shape for v in point.values() if isinstance(v, np.ndarray)])
            return value if np.shape(value) == full else np.broadcast_to(value, full).copy()
        if not inside:
            return 0.0
        if self.answer.numerical:
            value = floats.value(e)
            value = value if np.isfinite(value) else Floats(point, careful=True).value(e)
            if not np.isfinite(value):
                raise Unevaluable("the quadrature did not converge, and the answer may not exist")
            return Numerical(value)
        if precise and not any(isinstance(v, Block) for v in point.values()):
            try:
                return float(Precise(point, 60, twin=floats).value(e))
            except Unevaluable:
                pass
        number = float(floats.value(e))
        if np.isnan(number):
            raise ModelError("the result is undefined at these values")
        return number
