"""Approximate ways to compare models: AIC, BIC, and Laplace's approximation to the evidence."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import add, log, mul, sub
from symbayes.algebra.constants import HALF, ONE, TWO
from symbayes.algebra.matrices import Domain, columns, domain, rows, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand
from symbayes.derivation.answer import Answer
from symbayes.questions.asking import Question
from symbayes.questions.estimate import at_the_top, maximised
from symbayes.steps.display import at, plus, term, times
from symbayes.steps.rules import DEFINITION, INSERT, inserting


def criteria(q: Question, variables: list[Expr]) -> Answer:
    k = add(*map(_freedom, variables))
    n = add(
        *[
            v.plates.size if v.plates or not shape(v.symbol) else v.span.hi if v.span.discrete else rows(v.symbol)
            for v in q.joint.data
        ]
    )

    def found(top: Expr) -> dict[str, Expr]:
        return {
            "log_likelihood": top,
            "AIC": add(mul(TWO, k), mul(-TWO, top)),
            "BIC": add(mul(k, log(n)), mul(-TWO, top)),
        }

    places = {t: sp.Dummy(f"{t}_hat") for t in variables}
    objective, best = maximised(
        q,
        variables,
        False,
        lambda search: Answer(found(at(search.objective, places)), at=(search, tuple(places.values()))),
    )
    q.heading("AIC and BIC")
    head, top = (
        objective.head.denoting(at(objective.head, dict(best)), args=tuple(best.values())),
        at_the_top(objective.formula, best, q.facts),
    )
    q.chain(head).equals(top, inserting(best.values()))
    q.say(
        "There are {} parameters and {} observations, so"
        if k is not ONE
        else "There is {} parameter, and there are {} observations, so",
        k,
        n,
    )
    values = {name: expand(value) if name != "log_likelihood" else value for name, value in found(top).items()}
    for name, penalty in (("AIC", mul(TWO, k)), ("BIC", mul(k, log(n)))):
        definition = plus(penalty, times(-TWO, head))
        q.chain(term(name, (), (), definition)).equals(definition, DEFINITION).equals(values[name], INSERT)
        q.mark_result()
    return Answer(values)


def _freedom(t: Expr) -> Expr:
    """How many numbers it takes to fix a parameter."""
    if domain(t) is Domain.DEFINITE:
        return mul(HALF, rows(t), add(rows(t), ONE))
    return sub(rows(t), ONE) if domain(t) is Domain.SIMPLEX else mul(rows(t), columns(t))
