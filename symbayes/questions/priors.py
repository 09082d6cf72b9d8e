"""Priors: the marginal prior of an unknown, Jeffreys' invariance, and what a marginal says about its prior."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symbayes.algebra.build import ONE, TWO, base_exponent, mul, power, sqrt, subs
from symbayes.algebra.nodes import Expr
from symbayes.algebra.tidy import tidy
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import recognise
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.derivation.carry import carried
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.questions.density import quantity
from symbayes.questions.information import information, root_of_information
from symbayes.questions.likelihood import normalised
from symbayes.questions.marginal import marginal
from symbayes.questions.posterior import kernel_of
from symbayes.questions.statement import density_term, state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import at, term, times, total
from symbayes.steps.step import Definition, Distributed, Law, Pair


def before_the_data(joint: Joint, given: Any) -> Joint:
    """The model of one unknown and its ancestors, with that unknown as the data."""
    work = Work(joint, "", False)
    chosen = joint.variable(quantity(work, given))
    if chosen is None:
        raise ModelError(f"`{given}` is not a variable; ask for a variable's prior, then use .transform({given})")
    needed = {chosen.symbol}
    for v in reversed(joint.variables):
        needed |= v.parents if v.symbol in needed else set()
    return joint.observing([chosen], [v for v in joint.variables if v.symbol in needed])


def prior(work: Work) -> Answer:
    (v,) = work.joint.data
    if not work.joint.unknowns:
        state_model(work)
        known = not v.unnormalised or not (v.improper or v.area is None)
        density = normalised(work, v, known)
        if density != v.density:
            work.items.append(Definition(density_term(work, v), density := tidy(density, work.facts)))
        work.mark_result()
        law = None if v.unnormalised or "expression" in v.distribution.letters() else v.distribution
        return Answer(density, (v.symbol,), tuple(v.constraints), law, proportional=not known)
    answer = marginal(work)
    lo, hi, _, unsolved = region(v.symbol, answer.support, work.facts, v.span.discrete)
    law = (
        None
        if unsolved or v.plate
        else recognise(Problem(answer.formula, v.symbol, lo, hi, work.facts, v.span.discrete))
    )
    if law is None or any(u.improper for u in work.joint.variables):
        return replace(answer, proportional=answer.improper)
    work.say(f"This is {law.family.spoken} distribution:")
    work.items.append(Distributed(work.last_chain.head, law.density(v.symbol), final=True, law=Law(v.symbol, (), law)))
    return Answer(law.density(v.symbol), (v.symbol,), answer.support, law)


def invariance(work: Work, variables: list[Expr], given: Any, name: str) -> Answer:
    """Jeffreys' prior carried to u = g(θ) is Jeffreys' prior of u; the flat prior is not flat in u."""
    (t,), g = variables, work.take(given)
    u = work.fresh([name])
    state_model(work)
    known, rows = information(work, variables)
    answer = root_of_information(work, variables, known, rows)
    change = carried(answer, g, u, work.facts)
    work.items += change.items
    work.facts = work.facts.given(change.answer.support)
    work.extra.append(u)
    work.unknowns |= {u}
    work.heading("Invariance")
    work.say(
        "By the chain rule, the score in {} is the score in {} times the Jacobian, and the information is its variance.",
        u,
        t,
    )
    moved = times(at(known, {t: change.inverse}), power(change.jacobian, TWO))
    value = tidy(mul(subs(rows[0][0], {t: change.inverse}), power(change.jacobian, TWO)), work.facts)
    head = term("I", [u], (), moved)
    work.chain(head).equals(value, "chain rule")
    work.chain(sqrt(head)).proportional([u], change.answer.formula, "the prior that was carried over")
    work.mark_result()
    flat = kernel_of(change.jacobian, [u], work)
    if flat is ONE:
        work.aside(
            "So Jeffreys' rule gives the same prior in both parameters. The change is linear, so a flat prior stays flat too."
        )
    else:
        work.aside(
            "So Jeffreys' rule gives the same prior in both parameters. A prior that is flat in {} becomes {} in {}, which is not flat.",
            t,
            flat,
            u,
        )
    return change.answer


def prior_moments(work: Work) -> Answer:
    """Where the largest outcome has probability θⁿ, its marginal probability is the prior's nth moment."""
    work.need_unknowns()
    (v, *others), (u, *more) = work.joint.data, work.joint.unknowns
    top = (
        None
        if others or more or v.plate or not v.span.discrete
        else tidy(subs(v.density, {v.symbol: v.span.hi}), work.facts)
    )
    if top is None or base_exponent(top)[0] != u.symbol or not base_exponent(top)[1].is_Symbol:
        raise ModelError(
            "`prior_moments` needs one count whose largest value has probability p^n, as Binomial(n, p) has"
        )
    try:
        n, answer, head = base_exponent(top)[1], marginal(work), work.last_chain.head
    finally:
        work.numerically, work.simpler = None, lambda: None  # that is the marginal's
    work.heading("Moments")
    work.aside(
        "At {} the likelihood is {}, so the marginal is a moment of the prior:", Pair(v.symbol, "=", v.span.hi), top
    )
    moment = term("E", [top], (), total(times(top, normalised(work, u, True)), *u.span))
    chain = work.chain(moment).equals(term("marginal", [v.span.hi], (), at(head, {v.symbol: v.span.hi})))
    value = chain.conclude(chain.tidy(subs(answer.formula, {v.symbol: v.span.hi})))
    work.aside(
        "A distribution on a bounded interval is fixed by its moments (Hausdorff's theorem), so no other prior has this "
        "marginal for every {}. For one fixed {} only the moments up to that order are fixed, and other priors share them.", n, n,
    )  # fmt: skip
    return Answer(value)
