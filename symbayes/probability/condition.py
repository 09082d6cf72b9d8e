"""Bayes' rule: from prior times likelihood to a product of densities that are each recognised or normalised."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, permutations
from typing import TypeVar

import sympy as sp

from symbayes.algebra.build import add, call, div, mul, neg, separate
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Indicator, Name
from symbayes.algebra.relations import NONNEGATIVE, POSITIVE, Relation
from symbayes.algebra.tidy import gathered, spread, tidy
from symbayes.algebra.trees import depends, factors, free, free_in, size
from symbayes.calculus.eliminate import Stage, eliminate
from symbayes.calculus.integrate import family_of
from symbayes.calculus.log_linear import pieces
from symbayes.calculus.problem import Problem
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import LogNormal, Normal
from symbayes.distributions.vector import MultivariateNormal
from symbayes.probability.densities import joint_density
from symbayes.probability.draft import Chain, Draft, Stuck, operation
from symbayes.probability.gain import by_gain, reads_entries
from symbayes.probability.marginalise import announce, marginalise, require_finite, stuck_at
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import Naming, updated_names
from symbayes.probability.parts import Part, indicators, own_density, parts
from symbayes.probability.recognise import name_family
from symbayes.probability.squares import read_off
from symbayes.steps.display import Label, Role, Term, over, plus, term, times
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import BAYES, DROP_CONSTANTS, INSERT_DENSITIES, ROUTINE, collecting
from symbayes.steps.step import Law, Pair, Recalled, Rule, say

T = TypeVar("T")
IMPROPER = "the posterior is improper"
MOST_ORDERS = 6


@operation
def posterior(draft: Draft, wanted: Sequence[Expr], order: Sequence[Expr] = ()) -> Measure:
    """Of the wanted unknowns; or of all that are tied to them, if the `order` in which to take them is given."""
    found = []
    for part in parts(draft.joint, wanted):
        if part.has(wanted) and (pair := _process(draft, part)):
            draft.heading("Posterior")
            found.append(
                Measure.of([draft.run(by_gain, pair[0], pair[1], False)], part.data, part.written(draft.setting))
            )
        elif part.has(wanted):
            joint = draft.run(joint_density, part)
            draft.heading("Posterior")
            draft.recall(
                Recalled(say("Below, {} drops factors that are free of {}.", Pair(None, "∝", None), joint.variables))
            )
            found.append(draft.run(condition, joint, order or wanted, bool(order)))
        elif any(v.unnormalised and not (isinstance(v.area, Solved) and not v.area.conditions) for v in part.priors):
            _check_proper(draft, part)
    return Measure.product(found)


def _process(draft: Draft, part: Part) -> list[Factor] | None:
    """The prior and the reading, if the part is a normal vector some of whose entries are read with noise."""
    variables = [*part.priors, *[v for unit in part.units for v in unit.variables]]
    if (
        len(variables) != 2
        or len(part.priors) != 1
        or not all(v.law and shape(v.symbol) and not v.plates for v in variables)
    ):
        return None
    pair = [draft.run(own_density, v) for v in variables]
    return pair if reads_entries(*pair) else None


def _check_proper(draft: Draft, part: Part) -> None:
    """A part that the question does not touch still has to have a posterior."""
    try:
        joint = joint_density(draft.setting, part)
        needed = marginalise(joint.setting, joint.value, Label(Role.MARGINAL), IMPROPER).setting.needed
    except Stuck:
        draft.aside("The posterior of {} is taken to be proper.", [v.symbol for v in part.priors])
    else:
        draft.assume(needed, "The rest of the posterior is proper if {}.")


@operation
def under_posterior(
    draft: Draft, wanted: Sequence[Expr], use: Callable[[Draft, Measure], T], jointly: bool = False
) -> T:
    """`use` the posterior of the wanted unknowns; if that gets stuck, try the joint posterior in other orders.

    With `jointly`, the other unknowns are kept from the start.
    """
    every = [t for part in parts(draft.joint, wanted) if part.has(wanted) for t in Measure((), part.spans).order()]
    orders = list(islice(permutations(every), MOST_ORDERS)) if len(every) > 1 else []
    attempt = operation(lambda own, order: use(own, own.run(posterior, wanted, order)))
    failures = []
    for order in orders if jointly and len(every) > len(wanted) else [(), *orders]:
        try:
            return draft.run(attempt, order)
        except Stuck as stuck:
            failures.append(stuck)
    raise failures[0]


@operation
def condition(
    draft: Draft, joint: Measure, wanted: Sequence[Expr], in_order: bool = False, naming: Naming = updated_names
) -> Measure:
    """The density of the wanted variables, given what `joint` holds fixed. The others are integrated out."""
    variables = joint.variables
    kernels = [kernel_of(f.formula, variables, draft.facts) for f in joint.factors]
    chain = draft.chain(joint.density(variables, normalise=False)).proportional(variables, joint.name, BAYES)
    bounded = [
        t for t in variables if any(depends(r.expr, [t]) and depends(r.expr, joint.given) for r in joint.constraints)
    ]
    limits = [
        indicators(r for r in f.constraints if depends(r.expr, bounded) and len(free(r.expr)) > 1)
        for f in joint.factors
    ]
    chain.proportional(
        variables, times(*[e for kernel, own in zip(kernels, limits) for e in (kernel, *own)]), INSERT_DENSITIES
    )
    groups = [joint.order(set(variables).difference(wanted)), joint.order(wanted)]
    groups = [[t] for t in wanted if t in variables] if in_order else groups
    return normalise(chain, joint, kernel_of(mul(*kernels), variables, draft.facts), groups, wanted, naming)


def kernel_of(e: Expr, variables: Sequence[Expr], facts: Facts) -> Expr:
    """`e` without the factors that are free of the variables."""
    kept = []
    for factor in factors(separate(spread(e, facts), variables)[1]):
        if type(factor) is sp.exp:
            found = pieces(factor.args[0], *variables)
            varying = [piece for piece in found if depends(piece, variables)]
            factor = call(sp.exp, gathered(add(*varying) if len(varying) < len(found) else factor.args[0]))
        kept.append(factor)
    kernel = separate(mul(*kept), variables)[1]
    negative = [f for f in factors(kernel) if not facts.sign(f) & POSITIVE]  # a factor of unknown sign stays as it is
    return mul(div(kernel, mul(*negative)), *map(neg, negative)) if negative else kernel


def normalise(
    chain: Chain, joint: Measure, kernel: Expr, groups: Sequence[Sequence[Expr]], wanted: Sequence[Expr], naming: Naming
) -> Measure:
    """Take the variables in turn, one group after another. The chain so far ends at the kernel of `joint`."""
    draft = chain.draft
    stages = eliminate(
        kernel, joint.constraints, groups, draft.facts, partial(naming, draft.setting), atoms=joint.atoms
    )
    require_finite(draft.setting, stages, IMPROPER)
    left, found = [t for group in groups for t in group], []
    for stage in stages:
        t, problem = stage.problem.t, stage.problem
        left.remove(t)
        draft.observe(r for r in stage.constraints if not left and not depends(r.expr, draft.unknowns))
        if stage.outcome is None:
            raise stuck_at(stage)
        if not left and problem.discrete and problem.f.has(Indicator):
            draft.observe([Relation(stage.solved.value)], aloud=False)
        if t in wanted and left:
            draft.heading("Conditional posterior")
            chain = draft.chain(joint.density([t], left, normalise=False))
            chain.proportional([t], kernel_of(problem.f, [t], draft.facts), collecting(t, "keep the factors in {}"))
        if t in wanted:
            found.append(_divided(chain, stage, _conditional(joint, problem, left)))
        if left:
            chain = _without(draft, stage, left, joint)
    return Measure.of(found, joint.given, joint.written)


def _conditional(joint: Measure, problem: Problem, left: list[Expr]) -> Factor:
    """The name and the support of one variable's density, given those that are left."""
    given = [s for s in left if s in free_in((problem.f, problem.lo, problem.hi))]
    local = len(joint.written.spans) > 2  # then it is checked step by step, and not against the whole
    meaning = over(problem.f, problem.shown()) if local else joint.density([problem.t], left).value
    limits = [Relation(f.args[0], NONNEGATIVE) for f in factors(problem.f) if type(f) is Indicator and problem.discrete]
    head = term(joint.role, [problem.t], (*given, *joint.given), meaning)
    return Factor(head, problem.f, (*problem.span.constraints, *limits), (problem.span,))


def _without(draft: Draft, stage: Stage, left: list[Expr], joint: Measure) -> Chain:
    """The kernel of the variables that are left."""
    draft.heading("Marginal posterior")
    announce(draft, stage.problem)
    draft.recall(*stage.solved.statements())
    draft.assume(stage.solved.conditions)
    outside = kernel_of(stage.outside, left, draft.facts)
    first, head = times(outside, stage.problem.shown()), joint.density(left, normalise=False)
    head = head.denoting(first) if len(joint.written.spans) - len(left) > 2 else head
    chain = draft.chain(head).proportional(left, first, Rule("marginalise")).follow(stage.solved, outside)
    return chain.proportional(left, kernel_of(tidy(stage.product, draft.facts), left, draft.facts), DROP_CONSTANTS)


def _divided(chain: Chain, stage: Stage, factor: Factor) -> Factor:
    """From a kernel to the density, and its family if it has one."""
    draft, solved, t = chain.draft, stage.solved, stage.problem.t
    law = solved.law if solved.of is None else None
    whole = law or (_before_truncation(stage.problem) if solved.kernel and solved.of is None else None)
    if whole and whole.family in (Normal, MultivariateNormal):
        chain = read_off(chain, stage.problem, whole)
    within = factor.span if chain.last.has(Indicator) and not shape(t) else None
    if solved.kernel and solved.of is None and not (law and law.family is LogNormal):
        kernel = solved.unnamed if law and solved.unnamed else solved.kernel.formula
        chain.proportional([t], kernel, replace(solved.kernel.rule, routine=False), within)
    else:
        chain.proportional([t], kernel_of(factor.formula, [t], draft.facts), collecting(t), within)
    if law is None:
        if whole:
            draft.aside("This is the kernel of {}, truncated to {}.", whole, factor.span)
        return replace(factor, formula=_by_its_total(draft, stage, factor.name))
    draft.assume(solved.conditions, "This has a finite total if {}.")
    factor = name_family(draft, factor, law, "This is the kernel of")
    draft.say("Its mass function is" if factor.span.discrete else "Its density is")
    whole_line = shape(t) or not factor.span.discrete and INFINITE.issuperset(factor.span[1:3])
    shown = min(
        (factor.formula, spread(factor.formula, draft.facts)), key=lambda e: size(e) + 2 * (e != factor.formula)
    )
    draft.chain(factor.name).equals(shown, ROUTINE, over=None if whole_line else factor.span)
    return factor


def _before_truncation(problem: Problem) -> Distribution | None:
    """The family whose kernel it would be on a wider range."""
    if shape(problem.t) or problem.discrete or problem.atoms:
        return None
    facts = problem.facts.without(lambda r: problem.t in free(r.expr))
    for lo, hi in ((-sp.oo, sp.oo), (ZERO, sp.oo), (ZERO, ONE)):
        covers = problem.facts.at_most(lo, problem.lo) and problem.facts.at_most(problem.hi, hi)
        if covers and (law := family_of(problem.but(lo=lo, hi=hi, facts=facts))):
            return law
    return None


def _by_its_total(draft: Draft, stage: Stage, head: Term) -> Expr:
    problem, solved, kernel = stage.problem, stage.solved, stage.solved.kernel
    draft.say(f"Its {problem.noun} is the normalising constant.")
    draft.recall(*solved.statements())
    draft.assume(solved.conditions)
    if kernel and solved.of is None and not (solved.law and solved.law.family is LogNormal):
        f = kernel.formula
        value = draft.chain(problem.shown(f)).equals(solved.mass, solved.links[-1].rule).tidy(solved.mass)
    else:
        f, value = problem.f, draft.chain(problem.shown()).follow(solved).tidy(solved.value)
    if density := _mixture(draft, solved, head, problem.t):
        return density
    if size(value) > 10 and any(part.is_Add for part in factors(value)) and not depends(value, draft.unknowns):
        value = Name("Z", value)
    draft.say("Dividing by it gives, for {},", problem.span)
    density = tidy(div(kernel.formula, solved.mass) if kernel and solved.of is not None else div(f, value), draft.facts)
    draft.chain(head).equals(density)
    draft.mark_result()
    if problem.atoms:
        draft.aside(
            "At {} this is a probability, and elsewhere a density.", [Pair(problem.t, "=", a) for a in problem.atoms]
        )
    if solved.law and solved.of is not None:
        draft.aside("Equivalently, {}.", Law(solved.of, head.label.given, solved.law))
    return density


def _mixture(draft: Draft, solved: Solved, head: Expr, t: Expr) -> Expr | None:
    """A sum of named kernels is a mixture, whose weights are their shares of the total."""
    laws = [p.law for p in solved.parts if p.law and p.of is None and draft.facts.nonnegative(p.value)]
    if not 1 < len(laws) == len(solved.parts) < 6 or depends(solved.value, draft.unknowns):
        return None
    shares = [Name(f"Z_{k}", tidy(p.value, draft.facts)) for k, p in enumerate(solved.parts, 1)]
    weights = [Name(f"w_{k}", div(share, add(*shares))) for k, share in enumerate(shares, 1)]
    draft.say("Each term's share of the total is its updated weight.")
    draft.aside("The posterior is a mixture of {}, with weights {}:", laws, weights)
    draft.chain(head).equals(plus(*[times(w, law.density(t)) for w, law in zip(weights, laws)]))
    draft.mark_result()
    return add(*[mul(w, law.density(t)) for w, law in zip(weights, laws)])
