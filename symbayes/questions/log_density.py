"""The log posterior with its gradient, for samplers and optimisers."""

from __future__ import annotations

import math
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from symbayes.algebra.build import add
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.nodes import Expr
from symbayes.algebra.tidy import log_of
from symbayes.algebra.trees import free, frozen, terms, walk
from symbayes.derivation.answer import Answer
from symbayes.derivation.evaluate import Evaluator
from symbayes.errors import ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.joint.variable import Variable
from symbayes.numeric.accuracy import ENOUGH, by_formula, error, may_cancel
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.probability.densities import sample_of
from symbayes.probability.draft import Stuck
from symbayes.probability.parts import own_density
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question, densities_only, scalars_only


class LogPosterior:
    """The log of prior times likelihood, as a function of one vector; -inf outside the support.

    `names` says what the vector holds. Give the object itself to a sampler, and `negative` to
    `scipy.optimize.minimize(..., jac=True)`.
    """

    def __init__(self, joint: Joint, values: Mapping[Any, Any]) -> None:
        q = Question(Setting.of(joint))
        scalars_only(*q.need_unknowns())
        densities_only(joint, *q.unknowns)
        self._unknowns, self._arguments = joint.unknowns, (joint, values)
        try:
            each = {v: log_of(q.run(own_density, v).formula, q.facts) for v in joint.variables}
        except Stuck:
            raise NoClosedForm("a prior that depends on another unknown has a constant with no closed form") from None
        local = frozenset(v.symbol for v in joint.unknowns if v.plates)
        self._total = add(*[
            v.plates.bind(sp.Sum, e) if free(e) & local or not v.plates else sample_of(q.setting, v.plates).total(e)
            for v, e in each.items()
        ])  # fmt: skip
        self._each = each
        self._constraints = [r for v in joint.variables for r in v.constraints if free(r.expr) & q.unknowns]
        self._space = q.setting.space
        evaluator = Evaluator(Answer(self._total), q.setting, [v.name for v in joint.unknowns])
        with np.errstate(all="ignore"):
            self._point = evaluator.bind(values)
            evaluator.inside(self._point, Floats(self._point))
        self._root = Floats(self._point)
        self._delicate = any(type(e) is sp.log and may_cancel(e.args[0], q.unknowns) for e in walk(self._total))
        self._shapes = [[int(self._root.value(plate.count)) for plate in v.plates] for v in joint.unknowns]
        self.names = tuple(
            f"{v.name}{np.add(place, v.plates.firsts).tolist()}" if place else str(v.name)
            for v, size in zip(joint.unknowns, self._shapes)
            for place in np.ndindex(*size)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Samplers send it to other processes."""
        return _revived, (frozen(self._arguments),)

    def _scope(self, theta: ArrayLike) -> Floats | None:
        theta = np.atleast_1d(np.asarray(theta, dtype=float))
        if theta.shape != (len(self.names),):
            raise ModelError(f"give one vector of {len(self.names)} numbers: {', '.join(self.names[:8])}")
        blocks = np.split(theta, np.cumsum(list(map(math.prod, self._shapes)))[:-1])
        values: Point = {
            v.name: Tensor(b.reshape(size), v.plates.firsts) if size else b[0]
            for v, b, size in zip(self._unknowns, blocks, self._shapes)
        }
        whole = all(np.all(b % 1 == 0) for v, b in zip(self._unknowns, blocks) if v.span.discrete)
        inside = whole and all(self._space.holds(self._point | values, r) for r in self._constraints)
        return self._root.inner(values) if inside else None

    def __call__(self, theta: ArrayLike) -> float:
        with np.errstate(all="ignore"):
            scope = self._scope(theta)
            return -np.inf if scope is None else self._accurately(scope, self._total)

    def _accurately(self, scope: Floats, e: Expr) -> float:
        """Floats serve unless they overflow or cancel. An error counts beside 1, as it does in a logarithm."""
        value = float(scope.value(e))
        delicate = self._delicate or max(abs(scope.value(term)) for term in terms(e)) > 1e6 * (1 + abs(value))
        if np.isfinite(value) and (not delicate or error(scope, e) < ENOUGH + np.log1p(abs(value))):
            return value
        try:
            return float(by_formula(e, scope.values, scope)[0])
        except Unevaluable as reason:
            if value == -np.inf:
                return value
            raise NoClosedForm(f"the log posterior could not be evaluated at these values: {reason}") from None

    def gradient(self, theta: ArrayLike) -> NDArray[np.float64]:
        """Zero outside the support."""
        if any(v.span.discrete for v in self._unknowns):
            raise ModelError("there is no gradient in an integer unknown")
        with np.errstate(all="ignore"):
            if (scope := self._scope(theta)) is None:
                return np.zeros(len(self.names))
            try:
                slopes = [
                    scope.over(v.plates).value(self._slope(v))
                    if v.plates
                    else self._accurately(scope, diff(self._total, v.symbol))
                    for v in self._unknowns
                ]
            except NotDifferentiable:
                raise NoClosedForm("no formula was found for the gradient") from None
        return np.concatenate([np.broadcast_to(slope, size).ravel() for slope, size in zip(slopes, self._shapes)])

    def _slope(self, v: Variable) -> Expr:
        """In one member, which may have several children."""
        own = [(u, e) for u, e in self._each.items() if v.symbol in free(e)]
        return add(*[u.plates.without(v.plates).bind(sp.Sum, diff(e, v.symbol)) for u, e in own])

    def negative(self, theta: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        return -self(theta), -self.gradient(theta)


def _revived(arguments: bytes) -> LogPosterior:
    return LogPosterior(*pickle.loads(arguments))
