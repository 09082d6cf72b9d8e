"""A density carried to another parameter by its Jacobian."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import ONE, free, mul, node
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts, between
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr
from symbayes.algebra.tidy import tidy
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import recognise
from symbayes.calculus.moves import change_variable
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.requirements import domain
from symbayes.render.terminal import words
from symbayes.steps.shown import at, slope, term, times
from symbayes.steps.step import Aside, Distributed, Heading, Item, Law, Pair, Proportion, Span, Step, say


class Carried(NamedTuple):
    items: list[Item]
    answer: Answer
    inverse: Expr
    jacobian: Expr


def carried(
    answer: Answer, g: Expr, u: Expr, facts: Facts, role: str = "prior", given: tuple[Expr, ...] = ()
) -> Carried:
    if (
        len(answer.variables) != 1
        or answer.numerical
        or not answer.variables[0].is_Symbol
        or facts.is_integer(answer.variables[0])
    ):
        raise ModelError("only a density of one continuous variable can be carried to another")
    (t,) = answer.variables
    facts = facts.without(lambda r: t in free(r.expr) and r not in answer.support)
    lo, hi, *_ = region(t, answer.support, facts, False)
    problem = Problem(answer.formula, t, lo, hi, facts)
    for relation in domain(g):
        if t in free(relation.expr) and not problem.inside.decide(relation):
            raise ModelError(
                words(say("{} is real only where {}, and the density has {}", g, relation, Span(t, lo, hi, False)))
            )
    mapped, inverse = change_variable(problem, g, u), invert(g, t, u, problem.inside)
    if mapped is None or inverse is None:
        raise ModelError(
            words(say("{} is not known to be a monotone function of {} for {}", g, t, Span(t, lo, hi, False)))
        )
    jacobian = tidy(mul(ONE if inverse.rising else -ONE, diff(inverse.value, u)), mapped.inside)
    density = tidy(
        mapped.form.kernel if answer.proportional else mul(mapped.form.constant, mapped.form.kernel), mapped.inside
    )
    stretch = node(sp.Abs, slope(term(t.name, (), (), inverse.value), u))
    meaning = times(at(answer.formula, {t: inverse.value}), stretch)
    head, where = term(role, [u], given, meaning), say("{}", Span(u, mapped.lo, mapped.hi, False))
    items: list[Item] = [
        Heading("Change of variable"),
        Aside(say("Put {}, so that {}, and multiply by the Jacobian.", Pair(u, "=", g), Pair(t, "=", inverse.value))),
        Step(stretch, jacobian),
        Proportion(head, density, where, final=True, variables=(u,))
        if answer.proportional
        else Step(head, density, where, final=True),
    ]
    law = None if answer.proportional else recognise(mapped)
    items += [Distributed(head, law.density(u), final=True, law=Law(u, given, law))] if law else []
    support = tuple(between(mapped.lo, u, mapped.hi))
    return Carried(
        items,
        Answer(
            density, (u,), support, law, proportional=answer.proportional, improper=answer.improper, leaks=answer.leaks
        ),
        inverse.value,
        jacobian,
    )
