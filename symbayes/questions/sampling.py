"""What MCMC needs: the log posterior with its gradient, and the full conditionals of a Gibbs sampler."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import add, bind, free, frozen, mul, walk
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.nodes import Expr
from symbayes.algebra.tidy import log_of
from symbayes.derivation.answer import Answer
from symbayes.derivation.evaluate import Evaluator
from symbayes.errors import ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.numeric.accuracy import ENOUGH, by_formula, error, may_cancel
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point, Series, Unevaluable
from symbayes.questions.density import posterior
from symbayes.questions.likelihood import normalised, sample_of
from symbayes.questions.work import Stuck, Work, scalars_only
from symbayes.steps.shown import Times
from symbayes.steps.step import Proportion


def given_the_rest(joint: Joint, variable: Any) -> tuple[Joint, Expr]:
    """The same model with every other variable observed."""
    work = Work(joint, "", False)
    work.need_unknowns()
    chosen = joint.variable(work.take(variable))
    if chosen not in joint.unknowns:
        raise ModelError(f"`{variable}` is not one of the unknowns, {', '.join(str(v.symbol) for v in joint.unknowns)}")
    return joint.observing([v for v in joint.variables if v is not chosen]), chosen.symbol


def conditional(work: Work, t: Expr) -> Answer:
    """Where there is no normalising constant, the kernel is the answer: a Metropolis step needs no more."""
    try:
        return posterior(work, t.args[0].name if t.is_Indexed else t.name)
    except Stuck:
        kernel = next((step for step in reversed(work.items) if isinstance(step, Proportion)), None)
        if kernel is None or work.numerically is None:
            raise
    support, work.numerically = work.numerically.support, None
    work.mark_result()
    work.aside("No family was recognised in this kernel; a Metropolis or slice step needs no more.")
    return Answer(
        mul(*kernel.right.args) if type(kernel.right) is Times else kernel.right,
        (t,),
        support,
        proportional=True,
    )


class LogPosterior:
    """The log of prior times likelihood, as a function of one vector; -inf outside the support.

    `names` says what the vector holds. Give the object itself to a sampler, and `negative` to
    `scipy.optimize.minimize(..., jac=True)`.
    """

    def __init__(self, joint: Joint, values: Mapping[Any, Any]) -> None:
        work = Work(joint, "", False)
        work.need_unknowns()
        scalars_only(*[v.symbol for v in joint.unknowns])
        self._unknowns, self._arguments = joint.unknowns, (joint, values)
        try:
            each = {v: log_of(normalised(work, v), work.facts) for v in joint.variables}
        except Stuck:
            raise NoClosedForm("a prior that depends on another unknown has a constant with no closed form") from None
        local = frozenset(v.symbol for v in joint.unknowns if v.plate)
        self._total = add(*[
            e if not v.plate else bind(sp.Sum, e, *v.plate) if free(e) & local else sample_of(work, v.plate).total(e)
            for v, e in each.items()
        ])  # fmt: skip
        self._each = add(*each.values())
        self._constraints = [r for v in joint.variables for r in v.constraints if free(r.expr) & work.unknowns]
        self._space = work.space()
        evaluator = Evaluator(Answer(self._total), work.setting(), [v.name for v in joint.unknowns])
        with np.errstate(all="ignore"):
            self._point = evaluator.bind(values)
            evaluator.inside(self._point, Floats(self._point))
        self._root = Floats(self._point)
        self._delicate = any(type(e) is sp.log and may_cancel(e.args[0], work.unknowns) for e in walk(self._total))
        self._sizes = [int(self._root.value(v.plate.count)) if v.plate else 1 for v in joint.unknowns]
        self.names = tuple(
            f"{v.name}[{int(v.plate.lo) + k}]" if v.plate else str(v.name)
            for v, count in zip(joint.unknowns, self._sizes)
            for k in range(count)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Samplers send it to other processes."""
        return _revived, (frozen(self._arguments),)

    def _scope(self, theta: Any) -> Floats | None:
        theta = np.atleast_1d(np.asarray(theta, dtype=float))
        if theta.shape != (len(self.names),):
            raise ModelError(f"give one vector of {len(self.names)} numbers: {', '.join(self.names[:8])}")
        blocks = np.split(theta, np.cumsum(self._sizes)[:-1])
        values: Point = {
            v.name: Series(b, int(v.plate.lo)) if v.plate else b[0] for v, b in zip(self._unknowns, blocks)
        }
        whole = all(np.all(b % 1 == 0) for v, b in zip(self._unknowns, blocks) if v.span.discrete)
        inside = whole and all(self._space.holds(self._point | values, r) for r in self._constraints)
        return self._root.inner(values) if inside else None

    def __call__(self, theta: Any) -> float:
        with np.errstate(all="ignore"):
            scope = self._scope(theta)
            return -np.inf if scope is None else self._accurately(scope, self._total)

    def _accurately(self, scope: Floats, e: Expr) -> float:
        """Floats serve unless they overflow or cancel. An error counts beside 1, as it does in a logarithm."""
        value = float(scope.value(e))
        if np.isfinite(value) and (not self._delicate or error(scope, e) < ENOUGH + np.log1p(abs(value))):
            return value
        try:
            return float(by_formula(e, scope.values, scope)[0])
        except Unevaluable as reason:
            if value == -np.inf:
                return value
            raise NoClosedForm(f"the log posterior could not be evaluated at these values: {reason}") from None

    def gradient(self, theta: Any) -> Any:
        """Zero outside the support."""
        if any(v.span.discrete for v in self._unknowns):
            raise ModelError("there is no gradient in an integer unknown")
        with np.errstate(all="ignore"):
            if (scope := self._scope(theta)) is None:
                return np.zeros(len(self.names))
            try:
                slopes = [
                    scope.counting(v.plate)[0].value(diff(self._each, v.symbol))
                    if v.plate
                    else self._accurately(scope, diff(self._total, v.symbol))
                    for v in self._unknowns
                ]
            except NotDifferentiable:
                raise NoClosedForm("no formula was found for the gradient") from None
        return np.concatenate([np.broadcast_to(slope, count) for slope, count in zip(slopes, self._sizes)])

    def negative(self, theta: Any) -> tuple[float, Any]:
        return -self(theta), -self.gradient(theta)


def _revived(arguments: bytes) -> LogPosterior:
    return LogPosterior(*pickle.loads(arguments))
