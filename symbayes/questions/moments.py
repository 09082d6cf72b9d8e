"""Posterior means and variances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    MINUS_ONE,
    ONE,
    TWO,
    add,
    depends,
    factors,
    mul,
    neg,
    node,
    power,
    separate,
    sub,
    terms,
)
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand, is_expandable
from symbayes.derivation.answer import Answer
from symbayes.questions import vectors
from symbayes.questions.bayes import Meaning, parts
from symbayes.questions.density import quantity
from symbayes.questions.expectation import average, define, in_some_order, meaning_of, unknowns_in
from symbayes.questions.posterior import Conditional
from symbayes.questions.statement import state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import Term, plus, term, times


def _defined(kind: str, g: Expr, meaning: Meaning) -> Term:
    averaged = g if kind == "E" else node(sp.Pow, plus(g, times(MINUS_ONE, _defined("E", g, meaning))), TWO)
    return term(kind, [g], meaning.data, meaning.average(averaged))


class Moments:
    """Averages over one posterior. Sums and products over independent unknowns are taken apart first."""

    def __init__(self, work: Work, found: Sequence[Conditional], what: str) -> None:
        self.work, self.found, self.what, self.known = work, found, what, dict[Expr, Expr]()
        wanted = [c.span.variable for c in found]
        self.groups = [frozenset(v.symbol for v in part.unknowns) for part in parts(work, wanted)]

    def touched(self, e: Expr) -> list[frozenset[Expr]]:
        return [group for group in self.groups if depends(e, group)]

    def apart(self, pieces: Sequence[Expr], join: Callable[..., Expr]) -> list[Expr] | None:
        """The pieces gathered by the independent part that each depends on, if none depends on two."""
        if len(pieces) < 2 or any(len(self.touched(piece)) > 1 for piece in pieces):
            return None
        gathered = [join(*[p for p in pieces if self.touched(p) == key]) for key in ([], *[[g] for g in self.groups])]
        return [e for e in gathered if e != join()]

    def head(self, kind: str, g: Expr) -> Term:
        meaning = meaning_of(self.work, unknowns_in(self.work, g))
        return _defined(kind, g, meaning)

    def combine(self, kind: str, g: Expr, shown: Expr, values: Expr, value: Expr, reason: str) -> Expr:
        self.work.last_chain = chain = (
            self.work.chain(self.head(kind, g)).starts(shown, reason).equals(values, "insert")
        )
        return value if kind == "Var" and len(self.touched(g)) > 1 else chain.tidy(value)

    def mean(self, g: Expr) -> Expr:
        if not self.touched(g):
            return g
        if g not in self.known:
            self.known[g] = self._mean(g)
        return self.known[g]

    def _named(self, g: Expr) -> Expr:
        return self.done("E", g, self.mean(g)) if self.touched(g) else g

    def done(self, kind: str, g: Expr, value: Expr) -> Term:
        """The name of an average whose value an earlier chain has shown."""
        return Term(self.head(kind, g).label, value, "term")

    def _parameter(self, kind: str, g: Expr) -> Expr | None:
        """A normal distribution is written with its mean and variance, so these need no integral."""
        law = next((c.law for c in self.found if c.span.variable == g and not c.given), None)
        if law is None or law.name != "Normal":
            return None
        value, word = (law.letters()["mean"], "mean") if kind == "E" else (law.letters()["var"], "variance")
        self.work.last_chain = self.work.chain(self.head(kind, g)).equals(value, f"the {word} of this normal")
        return value

    def _mean(self, g: Expr) -> Expr:
        if (value := self._parameter("E", g)) is not None:
            return value
        if len(self.touched(g)) > 1:
            if g.is_Add or is_expandable(g) or any(f.is_Add and len(self.touched(f)) > 1 for f in factors(g)):
                pairs = [separate(t, self.work.unknowns) for t in terms(g if g.is_Add else expand(g))]
                values = [mul(c, self.mean(e)) for c, e in pairs]
                return self.combine(
                    "E",
                    g,
                    plus(*[times(c, self._named(e)) for c, e in pairs]),
                    plus(*values),
                    add(*values),
                    "linearity",
                )
            split = [sp.exp(t, evaluate=False) for t in terms(g.args[0])] if type(g) is sp.exp else factors(g)
            if pieces := self.apart(split, mul):
                values = list(map(self.mean, pieces))
                return self.combine(
                    "E", g, times(*map(self._named, pieces)), times(*values), mul(*values), "independence"
                )
        return average(self.work, self.found, g, self.head("E", g), self.what)[0]

    def variance(self, g: Expr) -> Expr:
        if (value := self._parameter("Var", g)) is not None:
            return value
        if len(self.touched(g)) > 1 and (pieces := self.apart(terms(g), add)):
            pairs = [(power(c, TWO), e) for c, e in (separate(p, self.work.unknowns) for p in pieces) if e is not ONE]
            each = [self.work.last_chain.conclude(v, False) for _, e in pairs for v in [self.variance(e)]]
            values = [mul(c, v) for (c, _), v in zip(pairs, each)]
            shown = plus(*[times(c, self.done("Var", e, v)) for (c, e), v in zip(pairs, each)])
            return self.combine("Var", g, shown, plus(*values), add(*values), "independence")
        first, second = self.mean(g), self.mean(power(g, TWO))
        shown = plus(self._named(power(g, TWO)), times(MINUS_ONE, node(sp.Pow, self._named(g), TWO)))
        self.work.last_chain = chain = self.work.chain(self.head("Var", g)).starts(shown, "the shortcut formula")
        return chain.equals(plus(second, neg(power(first, TWO))), "insert").tidy(sub(second, power(first, TWO)))


def _moment(work: Work, given: Any, kind: str, name: str) -> Answer:
    g = quantity(work, given)
    state_model(work)
    if shape(g):
        return vectors.summary(work, g, name)
    define(work, unknowns_in(work, g), lambda meaning: Answer(_defined(kind, g, meaning)))

    def use(work: Work, found: list[Conditional]) -> Expr:
        work.heading(f"Posterior {name}")
        value = getattr(Moments(work, found, f"the {name} does not exist"), name)(g)
        return work.last_chain.conclude(value)

    return Answer(in_some_order(work, unknowns_in(work, g), use))


def mean(work: Work, given: Any = None) -> Answer:
    return _moment(work, given, "E", "mean")


def variance(work: Work, given: Any = None) -> Answer:
    return _moment(work, given, "Var", "variance")
