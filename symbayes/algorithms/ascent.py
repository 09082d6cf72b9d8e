"""What EM and mean field share: averages of the log density, the bound that these give, and climbing it."""

from __future__ import annotations

import numbers
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from symbayes.algebra.build import add
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.pieces import Piece
from symbayes.algebra.plates import Plates
from symbayes.algebra.trees import indices_of, names, unindexed
from symbayes.algorithms.algorithm import Algorithm, caution, chances_of, for_each, progress, whole_number
from symbayes.algorithms.checks import check_average
from symbayes.algorithms.inputs import Arrays
from symbayes.algorithms.program import Task
from symbayes.algorithms.tasks import averaging, setting_to
from symbayes.errors import DoesNotExist, ModelError
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Stuck
from symbayes.probability.field import Field, Moment, certain
from symbayes.probability.network import NEVER, Network
from symbayes.probability.updates import Update
from symbayes.questions.asking import Question
from symbayes.steps.step import Pair, Text, say

MOST_ITERATIONS = 10_000
EMPTY = 1e-6  # the share of one observation below which a component has none


class Climb(NamedTuple):
    """The values at the end, and those of each figure that was followed."""

    values: Arrays
    history: dict[str, Any]
    converged: bool


class Ascent(Algorithm):
    """`_moments` has the formulas of the averages that each latent variable's update sets."""

    field: Field

    def _averaged(self, q: Question, net: Network, latent: Sequence[Variable]) -> list[Piece]:
        """The terms of the average log density."""
        self.field, self._net = Field(q, net, latent), net
        self._moments: dict[Expr, dict[Moment, Expr]] = {}
        self._records: dict[Expr, dict[Expr, Expr | None]] = {}
        for p in (p for p in net.terms if p.body == NEVER and len(p.members(net.tables.unknowns)) > 1):
            raise Stuck(say("averages over {}, whose ranges move with one another", p.members(net.tables.unknowns)))
        pieces = self.field.expected([p for p in net.terms if p.body != NEVER], q.facts)
        if q.setting.check:
            check_average(q.setting, net, self.field, add(*[p.total() for p in pieces]))
        return pieces

    def _total(self, q: Question, pieces: Iterable[Piece]) -> Expr:
        return self._net.tables.named(add(*[p.total() for p in pieces]), Plates(), q.facts, False)

    def _closed(self, u: Update, in_code: bool = True) -> list[Piece]:
        """Just after an update, the terms that hold its members and their entropies add up to the logarithm of its total."""
        log_total = u.log_total
        if u.is_listed and in_code:
            log_total = self.field.figure("log_total", u.t)
            self._records[u.t] = {log_total: None}
        return [p.for_each(u.member.plates) for p in (Piece(Plates(), (), log_total), *u.constants)]

    def _averaging(self, u: Update) -> Task:
        return averaging(u, self._moments[u.t], self._records.get(u.t, {}))

    def _at_start(self, given: Container[Expr]) -> list[Task]:
        own = (u for u in self._updates if u.t in self._moments and (not u.is_listed or unindexed(u.t) in given))
        return [setting_to(u, {m: certain(m, u.t) for m in self._moments[u.t]}) for u in own]

    def _with_chances(self, rng: np.random.Generator, u: Update, chances: Any, lo: int) -> Arrays:
        return {unindexed(m.symbol): chances if u.values else chances[..., 1] for m in self._moments[u.t]}

    def _line(self, u: Update) -> Text:
        if u.values:
            (m,) = self._moments[u.t]
            return for_each(
                u,
                say(
                    "Set {}, adding up to 1 over {}",
                    chances_of(u, "q")._replace(left=m.at(u.t, u.values.i)),
                    u.values.i,
                ),
            )
        own = [
            Pair(m.at(u.t, *m.plates.indices[len(indices_of(u.t)) :]), "=", e) for m, e in self._moments[u.t].items()
        ]
        changed = [name for e in self._moments[u.t].values() for name in names(e) if name.kind is Kind.PARAMETER]
        first = say("Recompute {}, and set", list(dict.fromkeys(changed))) if changed else say("Set")
        return for_each(u, say("{} {}", first, own))

    def _climbed(self, values: Arrays, height: str, tolerance: float, iterations: int) -> Climb:
        """Until the relative gain in the `height` is below the tolerance."""
        if not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
            raise ModelError(f"`tolerance` must be a number, 0 or more, not {tolerance!r:.40}")
        history, states, state, converged = defaultdict[str, list[float]](list), self._function(values), {}, False
        rounding = 1e-13 * sum(np.abs(values[y]).sum() for y in self.setting.data if y in self.setting.facts.integers)
        try:
            for _ in progress(whole_number("iterations", iterations, 1), "iterations", False):
                before, new = state, next(states)
                if not np.isfinite(new[height]):
                    self._degenerate(before, new)
                state = new
                for name in (name for name in state if isinstance(name, str)):
                    history[name].append(float(state[name]))
                gain = state[height] - before.get(height, -np.inf)
                if gain < -1e-6 * (1 + abs(state[height])) - rounding:
                    self._degenerate(before, state)
                if converged := bool(gain < tolerance * max(abs(state[height]), 1e-3)):
                    break
            else:
                caution(f"it has not converged after {iterations} iterations")
        except KeyboardInterrupt:
            if not state:
                raise
            caution(f"interrupted after {len(history[height])} iterations, before it converged")
        if empty := self._empty(state):
            caution(f"{empty}, so the data say nothing about its parameters")
        return Climb(values | state, {name: np.array(own) for name, own in history.items()}, converged)

    def _empty(self, state: Arrays) -> str:
        for u in (u for u in self._updates if u.values and u.member.plates and u.t in self._moments and state):
            (m,) = self._moments[u.t]
            chances = state[unindexed(m.symbol)]
            totals = chances.sum(axis=tuple(range(chances.ndim - 1)))
            if unindexed(u.t) in self.setting.joint.labels and totals.min() < EMPTY:
                return f"component {totals.argmin() + 1} of `{unindexed(u.t)}` is empty"
        return ""

    def _degenerate(self, before: Arrays, state: Arrays) -> NoReturn:
        what = (
            self._empty(before)
            or "a component or a spread has collapsed onto some of the data, or the data are impossible at these values"
        )
        raise DoesNotExist(
            f"the run is degenerate: {what}; try another start, fewer components, or priors whose densities are bounded (a Beta or a Dirichlet needs shapes of 1 or more)"
        )
