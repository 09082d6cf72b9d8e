"""The posterior of the variables, or the expression, that the user names."""

from __future__ import annotations

from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    depends,
    div,
    mul,
    node,
    sub,
    unfold,
)
from symbayes.algebra.facts import NULL, Relation, holds, less
from symbayes.algebra.nodes import Cases, Expr, Name
from symbayes.algebra.tidy import shortest
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.errors import ModelError
from symbayes.joint.requirements import Impossible, domain, on_constants
from symbayes.questions.bayes import Meaning
from symbayes.questions.expectation import define, in_some_order, meaning_of, unknowns_in
from symbayes.questions.posterior import Conditional, conditionals
from symbayes.questions.statement import state_model
from symbayes.questions.transform import transformed
from symbayes.questions.work import Work, scalars_only
from symbayes.steps.shown import plus, slope, term, times


def quantity(work: Work, given: Any, variable: bool = False) -> Expr:
    """An expression in the unknowns; with no argument, the only unknown."""
    work.need_unknowns()
    unknowns = [v.symbol for v in work.joint.unknowns]
    if given is None and len(unknowns) == 1:
        return unknowns[0]
    choices = ", ".join(map(str, unknowns))
    if given is None:
        raise ModelError(f"say which quantity is meant; the unknowns are {choices}")
    g = work.take(given)
    if not depends(g, unknowns):
        state = (
            "is observed"
            if work.joint.variable(g)
            else "is a constant, with no prior"
            if g in work.joint.constants
            else "holds no unknown of the model"
        )
        raise ModelError(f"`{given}` {state}; the unknowns are {choices}")
    require_real(work, g)
    return g


def require_real(work: Work, g: Expr) -> None:
    """An expression has to be real for all the values that its unknowns may take."""
    for relation in domain(g):
        if depends(relation.expr, work.unknowns):
            try:
                needs = on_constants(relation, work.facts, [v.span for v in work.joint.unknowns], lambda _: False)
            except Impossible:
                work.refuse("{} is real only where {}, which the unknowns need not meet", g, relation)
            work.assume([r for r in needs if not depends(r.expr, work.unknowns)], "Take {}.")


def posterior_of(work: Work, g: Expr, u: Expr) -> Conditional:
    """The posterior of one unknown, or of an expression, which is then called `u`."""
    wanted = unknowns_in(work, g)
    if g in wanted:
        return conditionals(work, wanted)[0]
    scalars_only(*wanted)
    return in_some_order(work, wanted, lambda work, found: transformed(work, found, g, u), jointly=len(wanted) > 1)


def _weighted_average(work: Work, found: Conditional) -> None:
    """A normal posterior's mean lies between the normal prior's and what the data say."""
    prior = work.joint.variable(found.span.variable)
    if (
        prior
        and found.law
        and prior.distribution.family is found.law.family is Normal
        and isinstance(found.law["mean"], Name)
    ):
        before, after = prior.distribution, found.law.map(lambda e: unfold(e, ("parameter",)))
        share = shortest(sub(ONE, div(after["var"], before["var"])), work.facts)
        if work.facts.positive(share):
            w, data = (
                Name("w", share),
                shortest(div(sub(after["mean"], mul(sub(ONE, share), before["mean"])), share), work.facts),
            )
            work.say("The mean is a weighted average of what the data and the prior say:")
            work.chain(found.law["mean"]).equals(
                plus(times(w, data), times(sub(ONE, w), before["mean"]) if before["mean"] is not ZERO else ZERO)
            )


def _density_of(g: Expr, u: Expr, discrete: bool, meaning: Meaning) -> Answer:
    """The probability that g is u, or else the derivative of the probability of the smaller tail."""
    if discrete:
        return Answer(meaning.average(holds([Relation(sub(g, u), NULL)])), (u,))
    below, above = (meaning.average(holds([r])) for r in (less(g, u), less(u, g)))
    lower_half = holds([Relation(plus(HALF, times(MINUS_ONE, below)))])
    return Answer(node(Cases, slope(below, u), lower_half, times(MINUS_ONE, slope(above, u))), (u,))


def posterior(work: Work, *given: Any, name: str = "u") -> Answer:
    work.need_unknowns()
    asked = [quantity(work, g) for g in given] or [v.symbol for v in work.joint.unknowns]
    if len(set(asked)) < len(asked):
        raise ModelError("a variable is named twice in the question")
    state_model(work)
    wanted = unknowns_in(work, *asked)
    meaning = meaning_of(work, wanted)
    if all(g in wanted for g in asked):
        ranges = tuple(
            r
            for v in work.joint.unknowns
            if v.symbol in wanted
            for r in v.constraints
            if not depends(r.expr, work.unknowns - {*wanted})
        )
        define(work, wanted, lambda joint: Answer(joint.posterior(asked), tuple(asked), ranges))
        found = conditionals(work, wanted)
    elif len(asked) == 1:
        u = work.fresh([name])
        if (
            asked[0].is_Pow
            and asked[0].args[0].is_Symbol
            and asked[0].args[0].name.endswith("^2")
            and asked[0].args[1] == sp.S.Half
        ):
            u = sp.Symbol(asked[0].args[0].name.removesuffix("^2"))
        define(work, wanted, partial(_density_of, asked[0], u, work.facts.is_integer(asked[0])))
        found, asked = [posterior_of(work, asked[0], u)], [u]
    else:
        raise ModelError("a joint posterior is of variables; ask for the posterior of one expression at a time")
    if len(meaning.spans) == 1 and asked == wanted:
        _weighted_average(work, found[0])
    if len(found) > 1:
        work.heading("Joint posterior")
        head = (
            meaning.posterior(asked)
            if len(meaning.spans) < 4
            else term("posterior", asked, meaning.data, times(*[c.head for c in found]))
        )
        chain = work.chain(head).equals(
            times(*[c.head for c in found]), "product rule" if any(c.given for c in found) else "independence"
        )
        chain.equals(times(*[c.density for c in found]), "insert")
        work.mark_result()
    support = tuple(r for c in found for r in c.constraints)
    return Answer(mul(*[c.density for c in found]), tuple(asked), support, found[0].law if len(found) == 1 else None)
