"""A result as numbers. Each is accurate, or else it comes from the question's definition, or else it is refused."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import mul
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Det, shape
from symbayes.algebra.nodes import STATISTICS, Expr, Name, Table
from symbayes.algebra.relations import Relation, less
from symbayes.algebra.substitute import unfold
from symbayes.algebra.timing import within
from symbayes.algebra.trees import free, names, unindexed, walk
from symbayes.derivation.answer import Answer
from symbayes.derivation.numbers import Infinite, Numerical, accurately, as_float
from symbayes.derivation.values import Reader, needs, with_group_counts
from symbayes.errors import CheckFailed, ModelError, NoClosedForm, SymbayesError
from symbayes.numeric import logs
from symbayes.numeric.accuracy import ENOUGH, by_quadrature, may_cancel, relative_error
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.optimise import Search
from symbayes.numeric.scope import Between, Point, Unevaluable
from symbayes.numeric.space import described
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.step import say
from symbayes.syntax.letters import key_of

SECONDS = 60.0  # for one numerical answer
SPOT_CHECKED = 20_000  # in a longer array, a formula with nothing to cancel is examined at its extremes and a spread


class Unmet(ModelError):
    """The values break a condition that the formula needs. The question may have an answer all the same."""


class Evaluator:
    """`searched` are symbols that need no value, since a search or a sampler gives them one."""

    def __init__(self, answer: Answer, setting: Setting, searched: Iterable[Expr] = ()) -> None:
        self.answer, self.setting, self.expressions = answer, setting, answer.expressions()
        every = [*self.expressions, *(answer.definition.expressions() if answer.definition else ())]
        space = setting.space.covering([*every, *answer.variables])
        self.space = space.covering(
            s for s in setting.asked if s.is_Symbol and s.name not in {t.name for t in space.letters}
        )
        shown = (*self.expressions, *[r.expr for r in answer.support])
        statistics = [n for e in shown for n in names(e) if n.kind in STATISTICS]
        self.reader = Reader(self.space, statistics, map(unindexed, answer.variables), setting.aliases)
        own = answer.formula.variables if isinstance(answer.formula, Search) else answer.at[1] if answer.at else ()
        self.searched = {*searched, *own}

    def wanted(self) -> list[Expr]:
        """The symbols to give: the density's variables, then the rest by name."""
        used = frozenset().union(*[needs(e, {}) for e in (*self.expressions, *[r.expr for r in self.answer.support])])
        sizes = {s for base in used for n in self.space.dimensions(base) for s in free(n)}
        rest = used - sizes - self.reader.moving - self.searched - (set(self.space.plates.indices) - self._missing({}))
        return [*map(unindexed, self.answer.variables), *sorted(rest, key=key_of)]

    def bind(self, values: Mapping[Any, Any], open_symbols: Iterable[Expr] = ()) -> Point:
        point = with_group_counts(self.reader.point(values, self.wanted()), self.setting.joint.labels)
        if missing := self._missing(point) - {*open_symbols}:
            missing = missing.intersection(self.wanted()) or missing  # a sample brings its size
            raise ModelError(f"give a value for {', '.join(sorted(map(key_of, missing)))}")
        return point

    def _missing(self, point: Point) -> frozenset[Expr]:
        return frozenset().union(*[needs(e, point) for e in self.expressions]) - self.searched

    def inside(self, point: Point, floats: Floats) -> Any:
        """Where the density's variables are in its support; anything else that is out of range is an error."""
        reader, setting, facts = self.reader, self.setting, self.setting.facts
        inside = reader.whole(point, facts)
        for i, lo, hi in (
            p for p in dict.fromkeys((*setting.member, *self.space.plates)) if p.i in point and not needs(p.hi, point)
        ):
            if not np.all((floats.value(lo) <= point[i]) & (point[i] <= floats.value(hi))):
                raise ModelError(f"the index `{i}` is out of its range, {lo}..{hi}")
        for relation in self.answer.support:
            inside = inside & reader.met(
                point, floats, relation, not facts.is_integer(relation.expr), bool(setting.member)
            )
        strict, needed = ({*group, *map(facts.tighten, group)} for group in (setting.conditions, setting.needed))
        relations = [
            r for r in (*facts.relations, *setting.possible) if r in strict or reader.moving.isdisjoint(free(r.expr))
        ]
        for s in (s for s in point if isinstance(s, Name)):
            relations += filter(facts.decide, self._limits(s))
            if not needs(s.value, point) and not np.allclose(floats.value(s.value), point[s], rtol=1e-3):
                raise ModelError(
                    f"`{s}` is {floats.value(s.value):g} for these data; give the data or their statistics, not both"
                )
        for relation in sorted(dict.fromkeys(relations), key=needed.__contains__):
            met = reader.met(point, floats, relation, relation not in strict)
            if not np.all(met | np.logical_not(inside) if reader.moving & free(relation.expr) else met):
                raise (Unmet if relation in needed else ModelError)(self._complaint(relation))
        return inside

    def _limits(self, statistic: Name) -> Iterator[Relation]:
        """What may follow for a statistic from the range of the observations."""
        ends = {
            ZERO,
            *[bound.value for s in walk(statistic.value) if s.is_Indexed for bound in self.setting.facts.bounds(s)],
        }
        for end, count in itertools.product(ends, (ONE, *[plates.size for plates in self.space.ranges.values()])):
            yield from (less(statistic, mul(count, end), False), less(mul(count, end), statistic, False))

    def _complaint(self, relation: Relation) -> str:
        if relation in self.setting.possible:
            return words(say("these data are impossible under the model, which needs {}", relation))
        if labels := [
            s for s in free(relation.expr) if s in self.setting.joint.labels and not any(names(relation.expr))
        ]:
            return words(
                say("these values break the condition {}; labels such as {} count from 1", relation, labels[0])
            )
        if any(isinstance(name, Table) for name in names(relation.expr)):
            relation = Relation(unfold(relation.expr), relation.sign)
        rank = ", so the design is not of full rank: its columns are linearly dependent, or there are too few rows"
        return words(say("these values break the condition {}" + rank * (type(relation.expr) is Det), relation))

    def __call__(self, values: Mapping[Any, Any], precise: bool) -> Any:
        """With `precise`, a single number is right to its last digit, where floats alone give eight or more."""
        point = self.bind(values)
        with np.errstate(all="ignore"):
            try:
                found = self._at(point, precise)
            except Unevaluable as reason:
                raise NoClosedForm(f"this could not be evaluated at these values: {reason}") from None
        whole = [*self.answer.whole, *[False] * len(found)]
        found = [_whole(x) if integer else x for x, integer in zip(found, whole)]
        if isinstance(self.answer.formula, Search):
            return tuple(found) if len(found) > 1 else found[0]
        return self.answer.shaped(found, np.array)

    def confirmed(self, values: Mapping[Any, Any]) -> Any:
        """The value, after a comparison with one-dimensional quadrature of the definition where that is possible."""
        value, direct, point = self(values, True), self._direct, self.bind(values)
        if (
            type(value) is not float
            or direct is None
            or direct._missing(point)
            or isinstance(direct.answer.formula, Search)
        ):
            return value
        with contextlib.suppress(Unevaluable, SymbayesError), np.errstate(all="ignore"):
            other = direct._at(point, True)[0] if nesting(direct.expressions[0]) == 1 else value
            if other and not math.isclose(value, other, rel_tol=1e-3, abs_tol=1e-9):
                raise CheckFailed(f"the formula gives {value} and its definition {other}, which is a bug in symbayes")
        return value

    def _at(self, point: Point, precise: bool) -> list[Any]:
        floats = Floats(point)
        if floats.ndim:
            return self._arrays(point, floats)
        try:
            if not self.inside(point, floats):
                return [0.0]
            if self.answer.numerical:
                if (found := within(SECONDS, partial(self._numerically, point))) is None:
                    raise Unevaluable(f"it takes more than {SECONDS:g} seconds")
                return found
            return [accurately(e, point, floats, precise) for e in self.expressions]
        except (Unmet, Unevaluable) as trouble:
            if self._direct is None or self._direct._missing(point):
                raise
            try:
                if not self._direct.inside(point, floats):  # it is 0 here only if it exists somewhere
                    if (other := self._direct.space.moved(point, self.answer.variables, 0)) is None:
                        raise trouble
                    self._direct._at(other, precise)
                return self._direct._at(point, precise)
            except (Unevaluable, ModelError):
                raise trouble from None

    @cached_property
    def _direct(self) -> Evaluator | None:
        """The same question from its definition, which needs none of the formula's own conditions."""
        if self.answer.definition is None:
            return None
        setting = self.setting
        needed = {*setting.needed, *map(setting.facts.tighten, setting.needed)}
        return Evaluator(
            self.answer.definition, replace(setting, facts=setting.facts.without(needed.__contains__), needed=())
        )

    def _numerically(self, point: Point) -> list[Any]:
        if isinstance(self.answer.formula, Search):
            found = self.answer.formula.solve(point)
            return [Between(*map(Numerical, x)) if isinstance(x, Between) else Numerical(x) for x in found]
        if self.answer.at:
            search, symbols = self.answer.at
            point = point | dict(zip(symbols, search.interior(point)))
        return [as_float(*by_quadrature(e, point), Numerical) for e in self.expressions]

    def _arrays(self, point: Point, floats: Floats) -> list[Any]:
        """Floats for the whole array, and then one by one those entries that floats cannot be trusted with."""
        arrays = {s: v for s, v in point.items() if isinstance(v, np.ndarray)}
        if any(isinstance(e, sp.Expr) and shape(e) for e in self.expressions):
            raise ModelError(
                f"this result is a vector or a matrix, so give one number for {', '.join(map(key_of, arrays))}"
            )
        full = np.broadcast_shapes(*[v.shape for v in arrays.values()])

        def entry(k: Any) -> Point:
            return point | {s: np.broadcast_to(v, full)[k] for s, v in arrays.items()}

        try:
            found, doubtful = self._at_once(point, floats, entry, full)
        except (Unmet, Unevaluable):
            count = self.answer.formula.count if isinstance(self.answer.formula, Search) else len(self.expressions)
            found, doubtful = [np.zeros(full) for _ in range(count)], np.full(full, True)
        for k in map(tuple, np.argwhere(doubtful)):
            try:
                values = self._at(entry(k), False)
            except Infinite:
                if not self.answer.variables:
                    raise
                warnings.warn(f"the density is infinite at {described(entry(k), arrays)}", RuntimeWarning, stacklevel=5)
                values = [math.inf]
            for array, value in zip(found, values):
                if isinstance(value, Between):
                    raise ModelError("the maximum is reached on a whole interval; give single numbers, not arrays")
                array[k] = value
        return found

    def _at_once(
        self, point: Point, floats: Floats, entry: Callable[[Any], Point], full: tuple[int, ...]
    ) -> tuple[list[Any], Any]:
        """The values, and which of them are in doubt."""
        inside, found = self.inside(point, floats), []
        doubtful = np.full(full, False)
        if isinstance(self.answer.formula, Search) or self.answer.at:
            raise Unevaluable("it takes single numbers")
        for e in self.expressions:
            if self.answer.numerical:
                value, where = np.zeros(full), np.broadcast_to(inside, full)
                value[where] = logs.number_of(by_quadrature(e, entry(where))) if where.any() else 0.0
            else:
                value = floats.value(e)
                doubtful |= inside & _inaccurate(e, floats, entry, full)
                value = value if np.all(inside) else np.where(inside, value, 0.0)
            is_ours = np.shape(value) == full and value.flags.owndata and not e.is_Symbol
            found.append(value if is_ours else np.broadcast_to(value, full).copy())
            doubtful |= ~np.isfinite(value)
        return found, doubtful


def _inaccurate(e: Expr, floats: Floats, entry: Callable[[Any], Point], full: tuple[int, ...]) -> Any:
    arrays, count = {s: v for s, v in floats.values.items() if isinstance(v, np.ndarray)}, math.prod(full)
    if count > SPOT_CHECKED and not may_cancel(e, frozenset(arrays)):
        extremes = [pick(np.broadcast_to(v, full)) for v in arrays.values() for pick in (np.argmin, np.argmax)]
        spots = Floats(entry(np.unravel_index([*extremes, *range(0, count, count // 500)], full)))
        if not np.any(relative_error(spots, e) >= ENOUGH):
            return False
    return relative_error(floats, e) >= ENOUGH


def _whole(x: Any) -> Any:
    return round(x) if isinstance(x, float) else np.round(x) if isinstance(x, np.ndarray) else x
