"""Summaries of a vector or a matrix, which are read from its family."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import MINUS_ONE, add, exp, free, node, sub
from symbayes.algebra.matrices import Hessian, affine, dot, flip, inverse, outer, shape
from symbayes.algebra.nodes import Expr
from symbayes.calculus import vectors
from symbayes.calculus.problem import Diverges, Problem, undecided
from symbayes.derivation.answer import Answer
from symbayes.distributions.vector import MultivariateNormal
from symbayes.errors import ModelError
from symbayes.questions.expectation import unknowns_in
from symbayes.questions.posterior import conditionals
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import Term, term, times, total
from symbayes.steps.step import say


def summary(work: Work, g: Expr, name: str) -> Answer:
    """The posterior "mean" or "variance" (the covariance matrix) of a linear function of one unknown."""
    t, *others = unknowns_in(work, g)
    line = affine(g, t) if shape(t) and not others else None
    if line is None:
        raise ModelError(f"the {name} of a vector is that of one unknown, or of a constant matrix times it")
    (found,) = conditionals(work, [t])
    formula = getattr(found.law and found.law.family, "summaries", {}).get(name)
    if found.law is None or formula is None:
        raise Stuck(say(f"the {name} of {{}}", t))
    value, needs = formula(**found.law.letters())
    if isinstance(needs := undecided(needs, work.facts), Diverges):
        work.refuse(f"the {name} does not exist: {{}}", needs.reason)
    work.heading(f"Posterior {name}")
    work.assume(needs)
    given = found.head.label.given
    mean = term("E", [g], given, total(times(g, found.density), *found.span))
    if name == "mean":
        head, value = mean, add(dot(line[0], value), line[1])
    else:
        head = term("Var", [g], given, total(times(outer(sub(g, mean)), found.density), *found.span))
        value = dot(line[0], value, flip(line[0]))
    return Answer(work.chain(head).equals(value, f"{name} of {found.law.family.spoken}").conclude(value))


def curvature(work: Work, head: Term, formula: Expr, t: Expr) -> tuple[Term, Expr]:
    """The information about a vector in which the log-likelihood is quadratic: its curvature, whatever the data."""
    found = vectors.read(Problem(exp(formula), t, -sp.oo, sp.oo, work.facts))
    if found is None or found.law.family is not MultivariateNormal or not free(found.law["cov"]).isdisjoint(work.data):
        raise Stuck(say("the information about {}", t))
    work.heading("Fisher information")
    work.say("The log-likelihood is quadratic in {}, so its curvature is the same for all data.", t)
    bend = times(MINUS_ONE, node(Hessian, head, t))
    information, value = term("I", [t], (), bend), inverse(found.law["cov"])
    work.chain(information).equals(bend, "expected curvature").equals(value, "differentiate twice")
    work.mark_result()
    return information, value
