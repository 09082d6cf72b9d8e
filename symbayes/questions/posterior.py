"""The posterior of the variables, or the expression, that the user names; and a full conditional."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import sympy as sp

from symbayes.algebra.build import neg, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape, symbol_like
from symbayes.algebra.nodes import Cases, Expr, Kind
from symbayes.algebra.polynomial import together
from symbayes.algebra.relations import NONZERO, NULL, Relation, holds, less
from symbayes.algebra.substitute import swap, unfold
from symbayes.algebra.tidy import shortest, spread
from symbayes.algebra.trees import depends, node, walk
from symbayes.calculus.cases import switches
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.condition import posterior, under_posterior
from symbayes.probability.draft import Stuck
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.push import distribution_of
from symbayes.questions.asking import Question
from symbayes.questions.shrinkage import of_normal_mean
from symbayes.questions.statement import state_model
from symbayes.steps.display import plus, slope, times
from symbayes.steps.rules import INDEPENDENCE, INSERT
from symbayes.steps.step import Distributed, Law, Pair, Proportion, Rule, say


def posterior_density(q: Question, given: Sequence[Formula], name: str = "u") -> Answer:
    asked = [q.quantity(g) for g in given] or q.need_unknowns()
    if len(set(asked)) < len(asked):
        raise ModelError("a variable is named twice in the question")
    state_model(q)
    if q.unknowns.issuperset(asked):
        return _of_variables(q, asked)
    if len(asked) > 1:
        raise ModelError("a joint posterior is of variables; ask for the posterior of one expression at a time")
    (g,) = asked
    u = next((s for s, root in q.joint.roots.items() if root == g), None) or q.setting.fresh(name)
    u = symbol_like(u, u.name, shape(g)) if shape(g) else u
    q.define_by(q.setting.unknowns_in(g), partial(density_by_definition, g, u, q.facts.is_integer(g)))
    q.pose("Find the posterior distribution of {}.", Pair(u, "=", g) if u not in q.joint.roots else u)
    return Answer.of(posterior_of(q, g, u))


def posterior_of(q: Question, g: Expr, u: Expr) -> Measure:
    """Of one unknown, or of an expression, which is then called `u`."""
    wanted = q.setting.unknowns_in(g)
    if g in wanted:
        return q.run(posterior, wanted)
    return q.run(under_posterior, wanted, lambda draft, found: draft.run(distribution_of, found, g, u), len(wanted) > 1)


def _of_variables(q: Question, asked: list[Expr]) -> Answer:
    wanted, support = q.setting.unknowns_in(*asked), q.support_of(asked)
    written = q.define_by(wanted, lambda joint: Answer(joint.density(asked), tuple(asked), support))
    try:
        found = q.run(posterior, wanted)
    except Stuck as stuck:
        raise _at_its_kernel(q, stuck, asked) from None
    if len(written.spans) == 1:
        of_normal_mean(q, found.factors[0])
    for density in found.factors:
        _in_the_priors_terms(q, density)
    if len(found.factors) > 1:
        q.heading("Joint posterior")
        head = written.density(asked)
        tied = any(depends(s, asked) for f in found.factors for s in f.name.label.given)
        chain = q.chain(head if len(written.spans) < 4 else head.denoting(found.name))
        chain.equals(found.name, Rule("product rule") if tied else INDEPENDENCE)
        chain.equals(times(*[f.formula for f in found.factors]), INSERT)
        q.mark_result()
    return Answer.of(found, asked)


def _in_the_priors_terms(q: Question, density: Factor) -> None:
    """Where the prior's family is the posterior's under other parameters."""
    prior = q.joint.variable(t := density.span.variable)
    family = prior and prior.law and prior.law.family
    if (
        prior
        and prior.law
        and family
        and family.like
        and density.law
        and prior.law.widened().family is density.law.family
    ):
        letters = family.like(**density.law.map(lambda e: unfold(e, Kind.PARAMETER)).letters())
        law = family(**{key: shortest(together(e), q.facts) for key, e in letters.items()})
        q.say("In the prior's own terms,")
        q.items.append(
            Distributed(
                density.name.denoting(density.formula), law.density(t), law=Law(t, density.name.label.given, law)
            )
        )


def _at_its_kernel(q: Question, stuck: Stuck, asked: list[Expr]) -> Stuck:
    """If the steps have reached the kernel of what was asked, that is the result, and only its constant is lacking."""
    what, last = q.salvage(stuck), q.items[-1]
    if not (isinstance(last, Proportion) and set(last.variables) <= set(asked)):
        return Stuck(what)
    q.mark_result()
    return Stuck(say("the normalising constant"))


def density_by_definition(g: Expr, u: Expr, discrete: bool, joint: Measure) -> Answer | None:
    """The probability that g is u, or else the derivative of the probability of the smaller tail."""
    if (
        joint.atoms
        or any(map(shape, joint.variables))
        or not discrete
        and _is_flat_somewhere(g, joint.variables, Facts())
    ):
        return None
    if discrete:
        return Answer(joint.average(holds([Relation(sub(g, u), NULL)])), (u,))
    below, above = (joint.average(holds([r])) for r in (less(g, u), less(u, g)))
    lower_half = holds([Relation(plus(HALF, times(MINUS_ONE, below)))])
    return Answer(node(Cases, slope(below, u), lower_half, times(MINUS_ONE, slope(above, u))), (u,))


def _is_flat_somewhere(g: Expr, variables: list[Expr], facts: Facts) -> bool:
    """Then a value may have a mass, which no derivative shows."""
    g = spread(g, facts)
    turn = next((e for e in switches(g, variables) if facts.sign(e) & NONZERO == NONZERO), None)
    if turn is None:
        return not depends(swap(g, {e: ONE for e in walk(g) if isinstance(e, (sp.floor, sp.ceiling))}), variables)
    return any(_is_flat_somewhere(g, variables, facts.given([Relation(side)])) for side in (turn, neg(turn)))
