"""Numerical maximisation, for estimates that have no formula."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point, Series, Unevaluable

STARTS = 6


class ArgMax(NamedTuple):
    objective: Expr
    variables: Sequence[Expr]
    constraints: Sequence[Relation]

    def solve(self, point: Point) -> Any:
        """Scan for the best starts, among the data too, and climb from each."""
        from scipy import optimize

        root = Floats(point)

        def loss(x: Any) -> float:
            scope = root.inner(dict(zip(self.variables, map(np.float64, x))))
            value = scope.value(self.objective) if all(scope.value(r.expr) >= 0 for r in self.constraints) else np.nan
            return -float(value) if np.isfinite(value) else np.inf

        data = [np.quantile(v.values, np.linspace(0, 1, 21)) for v in point.values() if isinstance(v, Series)]
        scales = np.logspace(-4, 4, 33)
        pool = np.unique(np.concatenate([*data, scales, -scales, np.linspace(0, 1, 11)]))
        count = len(self.variables)
        tries = pool[:, None] if count == 1 else np.random.default_rng(0).choice(pool, (500 * count, count))
        starts = sorted((x for x in tries if loss(x) < np.inf), key=loss)[:STARTS]
        options = {"xatol": 1e-11, "fatol": 1e-13, "maxfev": 3000 * count}
        runs = [optimize.minimize(loss, x, method="Nelder-Mead", options=options) for x in starts]
        best = min(runs, key=lambda run: run.fun, default=None)
        if best is None or np.abs(best.x).max() > 1e15:
            raise Unevaluable("no maximum was found; the objective may be unbounded")
        x = self._polished(loss, best.x)
        for k in range(count):  # an objective that only levels off far away has no maximum
            further = np.where(np.arange(count) == k, 2 * x + np.sign(x), x)
            if x[k] and loss(further) <= loss(x) + 1e-12 or loss(4 * x + np.sign(x)) <= loss(x) + 1e-12 and x.any():
                raise Unevaluable("no maximum was found; the objective keeps growing or is flat")
        return x

    @staticmethod
    def _polished(loss: Any, x: Any) -> Any:
        """The root of the score is sharper than the top of the objective."""
        from scipy import optimize

        steps = np.diag(1e-5 * (np.abs(x) + 1e-3))
        found = optimize.root(lambda y: [(loss(y + h) - loss(y - h)) / (2 * h.sum()) for h in steps], x).x
        return found if loss(found) <= loss(x) + 1e-13 * abs(loss(x)) else x
