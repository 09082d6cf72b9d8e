"""Posterior densities, as a product of conditionals that are each recognised or normalised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, call, depends, div, factors, free, mul, neg, separate, size
from symbayes.algebra.facts import NONNEGATIVE, POSITIVE, Relation, between
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Indicator, Name
from symbayes.algebra.tidy import gathered, spread, tidy
from symbayes.calculus.eliminate import Stage, eliminate
from symbayes.calculus.form import pieces
from symbayes.calculus.problem import Solved
from symbayes.distributions.family import Distribution
from symbayes.questions.bayes import Meaning, Part, parts
from symbayes.questions.likelihood import run, stuck_at
from symbayes.questions.work import Chain, Work
from symbayes.steps.shown import over, plus, term, times
from symbayes.steps.step import Distributed, Law, Pair, Span, say

IMPROPER = "the posterior is improper"


@dataclass
class Conditional:
    """The posterior of one variable, given the ones that come after it."""

    span: Span
    head: Expr
    density: Expr
    law: Distribution | None
    given: tuple[Expr, ...]
    limits: tuple[Relation, ...] = ()  # constraints that the span does not show

    @property
    def constraints(self) -> list[Relation]:
        return [*between(self.span.lo, self.span.variable, self.span.hi, not self.span.discrete), *self.limits]


def kernel_of(e: Expr, variables: Sequence[Expr], work: Work) -> Expr:
    """`e` without the factors that are free of the variables."""
    kept = []
    for factor in factors(separate(spread(e, work.facts), variables)[1]):
        if type(factor) is sp.exp:
            found = pieces(factor.args[0], *variables)
            varying = [piece for piece in found if depends(piece, variables)]
            factor = call(sp.exp, gathered(add(*varying) if len(varying) < len(found) else factor.args[0]))
        kept.append(factor)
    kernel = separate(mul(*kept), variables)[1]
    return kernel if work.facts.sign(kernel) & POSITIVE else neg(kernel)


def conditionals(work: Work, wanted: Sequence[Expr], order: Sequence[Expr] | None = None) -> list[Conditional]:
    """The posterior of the wanted variables; `order`, if given, is the order in which to take all of a part's."""
    found = []
    for part in parts(work, wanted):
        targets = [v for v in part.unknowns if v.symbol in wanted]
        if not targets:
            _check_proper(work.copy(), part, work)
            continue
        factors, constraints = part.factors()
        meaning, variables = part.meaning(), [v.symbol for v in part.unknowns]
        work.heading("Posterior")
        work.say("Below, {} drops factors that are free of {}.", Pair(None, "∝", None), variables)
        chain = work.chain(meaning.posterior(variables, normalise=False))
        chain.proportional(variables, meaning.density, "Bayes' rule")
        kernels = [kernel_of(f, variables, work) for f in factors]
        chain.proportional(variables, times(*kernels), "insert the densities")
        groups = [part.order(v for v in part.unknowns if v not in targets), part.order(targets)]
        if order is not None:
            groups = [[t] for t in order if t in variables]
        found += from_kernel(
            work,
            chain,
            kernel_of(mul(*kernels), variables, work),
            constraints,
            groups,
            meaning,
            variables if order else wanted,
        )
    return found


def _check_proper(scratch: Work, part: Part, work: Work) -> None:
    """A part that the question does not touch still has to have a posterior."""
    if any(v.unnormalised and not (isinstance(v.area, Solved) and not v.area.conditions) for v in part.unknowns):
        part.work = scratch
        factors, constraints = part.factors()
        stages = run(
            work, eliminate(mul(*factors), constraints, [part.order(part.unknowns)], work.facts, work.name), IMPROPER
        )
        if stages[-1].outcome is None:
            work.aside("The posterior of {} is taken to be proper.", [v.symbol for v in part.unknowns])
        else:
            work.assume(
                [c for stage in stages for c in stage.solved.conditions], "The rest of the posterior is proper if {}."
            )


def from_kernel(
    work: Work, chain: Chain, kernel: Expr, constraints: Sequence[Relation], groups: Sequence[Sequence[Expr]],
    meaning: Meaning, wanted: Sequence[Expr],
) -> list[Conditional]:  # fmt: skip
    """Take the variables of a joint kernel in turn. The chain so far ends at that kernel."""
    stages = run(work, eliminate(kernel, constraints, groups, work.facts, work.name), IMPROPER)
    left, found = [t for group in groups for t in group], []
    for stage in stages:
        t, problem = stage.problem.t, stage.problem
        left.remove(t)
        given = tuple(s for s in left if s in free(problem.f) | free(problem.lo) | free(problem.hi))
        if not left:
            work.observe(r for r in stage.constraints if not depends(r.expr, work.unknowns))
        if stage.outcome is None:
            raise stuck_at(stage)
        if not left and problem.discrete and problem.f.has(Indicator):
            work.observe([Relation(stage.solved.value)], aloud=False)
        if left and t in wanted:
            work.heading("Conditional posterior")
            chain = work.chain(meaning.posterior([t], left, normalise=False))
            chain.proportional([t], kernel_of(problem.f, [t], work), "keep the factors in {}", t)
        if t in wanted:
            local = len(meaning.spans) > 2
            head = meaning.posterior([t], left)
            head = term(
                "posterior", [t], (*given, *meaning.data), over(problem.f, problem.shown()) if local else head.value
            )
            limits = tuple(
                Relation(f.args[0], NONNEGATIVE)
                for f in factors(problem.f)
                if type(f) is Indicator and problem.discrete
            )
            density, law = normalise(work, chain, stage, head, (*given, *meaning.data))
            found.append(
                Conditional(Span(t, problem.lo, problem.hi, problem.discrete), head, density, law, given, limits)
            )
        if left:
            chain = _marginalise(work, stage, left, meaning)
    return found


def _marginalise(work: Work, stage: Stage, left: list[Expr], meaning: Meaning) -> Chain:
    problem, solved = stage.problem, stage.solved
    work.heading("Marginal posterior")
    work.say("Sum over {}." if problem.discrete else "Integrate {} out.", problem.t)
    for note in solved.notes:
        work.say(note)
    work.assume(solved.conditions)
    outside = kernel_of(stage.outside, left, work)
    first = times(outside, problem.shown())
    head = meaning.posterior(left, normalise=False)
    if len(meaning.spans) - len(left) > 2:
        head = term("posterior", left, meaning.data, first)
    chain = work.chain(head).proportional(left, first, "marginalise").follow(solved, outside)
    return chain.proportional(left, kernel_of(tidy(stage.product, work.facts), left, work), "drop the constant factors")


def normalise(
    work: Work, chain: Chain, stage: Stage, head: Expr, given: tuple[Any, ...]
) -> tuple[Expr, Distribution | None]:
    """From a kernel to the density, and its family if it has one."""
    problem, solved, t = stage.problem, stage.solved, stage.problem.t
    if solved.kernel and solved.of is None and not (solved.law and solved.law.family.name == "LogNormal"):
        chain.proportional([t], solved.kernel.formula, solved.kernel.reason)
    else:
        chain.proportional([t], kernel_of(problem.f, [t], work), "collect the factors in {}", t)
    if solved.law and solved.of is None:
        work.assume(solved.conditions, "This has a finite total if {}.")
        density = solved.law.density(t)
        work.say(f"This is the kernel of {solved.law.family.spoken} distribution:")
        work.items.append(Distributed(head, density, final=True, law=Law(t, given, solved.law)))
        work.say("Its density is" if not problem.discrete else "Its mass function is")
        work.chain(head).equals(
            density, say("") if shape(t) else say("{}", Span(t, problem.lo, problem.hi, problem.discrete))
        )
        return density, solved.law
    f, value = (
        (solved.kernel.formula, solved.mass)
        if solved.kernel and solved.of is None and len(solved.links) == 2
        else (problem.f, solved.value)
    )
    work.say("Its " + ("sum" if problem.discrete else "integral") + " is the normalising constant.")
    for note in solved.notes:
        work.say(note)
    work.assume(solved.conditions)
    lines = work.chain(problem.shown(f))
    value = (lines.follow(solved) if f is problem.f else lines.equals(value, solved.links[-1].reason)).tidy(value)
    if density := _mixture(work, solved, head, t):
        return density, None
    constant = (
        Name("Z", value)
        if size(value) > 10 and any(part.is_Add for part in factors(value)) and not depends(value, work.unknowns)
        else value
    )
    work.say("Divide by it. For {},", Span(t, problem.lo, problem.hi, problem.discrete))
    density = tidy(
        div(solved.kernel.formula, solved.mass) if solved.kernel and solved.of is not None else div(f, constant),
        work.facts,
    )
    work.chain(head).equals(density)
    work.mark_result()
    if solved.law and solved.of is not None:
        work.aside("Equivalently, {}.", Law(solved.of, given, solved.law))
    return density, None


def _mixture(work: Work, solved: Solved, head: Expr, t: Expr) -> Expr | None:
    """A sum of named kernels is a mixture, whose weights are their shares of the total."""
    if not 1 < len(solved.parts) < 6 or not all(
        p.law and p.of is None and work.facts.nonnegative(p.value) for p in solved.parts
    ):
        return None
    if depends(solved.value, work.unknowns):
        return None
    shares = [Name(f"Z_{k}", tidy(p.value, work.facts)) for k, p in enumerate(solved.parts, 1)]
    weights = [Name(f"w_{k}", div(share, add(*shares))) for k, share in enumerate(shares, 1)]
    laws = [p.law for p in solved.parts if p.law]
    work.say("Each term's share of the total is its updated weight.")
    work.aside("The posterior is a mixture of {}, with weights {}:", laws, weights)
    work.chain(head).equals(plus(*[times(w, law.density(t)) for w, law in zip(weights, laws)]))
    work.mark_result()
    return add(*[mul(w, law.density(t)) for w, law in zip(weights, laws)])
