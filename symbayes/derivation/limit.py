"""The limit of a result, as a constant tends to a point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import INFINITE, ZERO, free, node, unfold
from symbayes.algebra.facts import Facts, Relation
from symbayes.algebra.nodes import Expr
from symbayes.algebra.tidy import tidy
from symbayes.calculus.last_resort import ask_sympy
from symbayes.calculus.tails import limit
from symbayes.derivation.answer import Answer
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.render.compose import results
from symbayes.render.terminal import words
from symbayes.steps.shown import Limit, Term, grid
from symbayes.steps.step import Aside, Bracket, Distributed, Heading, Item, Pair, Step, say


def in_the_limit(
    items: Sequence[Item], answer: Answer, s: Expr, point: Expr, facts: Facts
) -> tuple[list[Item], Answer]:
    """The limit of each parameter of a named density, and otherwise of the result itself."""
    side = -1 if point == sp.oo or (point not in INFINITE and facts.at_most(s, point)) else 1
    new: list[Item] = [Heading("Limit"), Aside(say("Let {}.", Pair(s, "→", point)))]

    def tending(e: Expr) -> Expr:
        return node(Limit, e, node(sp.Tuple, s, point, sp.Integer(side)))

    def value_of(e: Expr, shown: Expr, final: bool) -> Expr:
        if s not in free(e):
            return e
        value = limit(e, s, point, side, facts)
        if value is None:
            value = ask_sympy(
                sp.Tuple(unfold(e, ("parameter", "estimate")), point),
                s,
                facts,
                lambda p, to: sp.limit(p[0], to(s), p[1], "+-"[side < 0]),
            )
        if value is None:
            raise NoClosedForm(words(say("no closed form was found for {}", tending(e))))
        if value in INFINITE:
            raise DoesNotExist(words(say("as {}, {} grows without bound", Pair(s, "→", point), shown)))
        value = tidy(unfold(value, ("parameter",)), facts)
        new.append(Step(tending(Term(shown.label, e, "term") if isinstance(shown, Term) else e), value, final=final))
        return value

    if any(s in free(e) for e in answer.variables):
        raise ModelError(f"{s} is the variable of this density; a limit is taken in a constant")
    support = tuple(
        Relation(e, r.sign) for r in answer.support if (e := limit(r.expr, s, point, side, facts) or r.expr) != sp.oo
    )
    last = next(item for item in reversed(items) if isinstance(item, (Step, Bracket)) and getattr(item, "final", True))
    if answer.law and isinstance(last, Distributed) and last.law:
        try:
            law = answer.law.map(lambda e: value_of(e, e, False))
        except DoesNotExist:
            del new[2:]
        else:
            if any(facts.decide(r) is False for _, r in law.requirements()):
                raise DoesNotExist(words(say("as {} the distribution degenerates to {}", Pair(s, "→", point), law)))
            density = law.density(answer.variables[0])
            new += [
                say("In the limit,"),
                replace(last, left=tending(answer.formula), right=density, law=last.law._replace(distribution=law)),
            ]
            return new, replace(answer, formula=density, law=law, support=support)
    heads = [head for head, _ in results(items)]
    values = [
        value_of(e, head, True)
        for e, head in zip(
            answer.expressions(), heads if len(heads) == len(answer.expressions()) else answer.expressions()
        )
    ]
    if answer.variables and values == [ZERO] and not isinstance(answer.variables[0], sp.IndexedBase) and answer.law:
        raise DoesNotExist(
            words(
                say(
                    "as {} the density tends to 0 everywhere, so there is no limiting distribution", Pair(s, "→", point)
                )
            )
        )
    if isinstance(last, Bracket):
        new.append(last._replace(lo=values[0], hi=values[1]))
    return new, replace(answer, formula=answer.shaped(values, grid), law=None, support=support)
