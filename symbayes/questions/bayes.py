"""Prior times likelihood, for each independent part of a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from symbayes.algebra.build import INFINITE, ONE, call, depends, div, mul
from symbayes.algebra.facts import Relation
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.calculus.eliminate import eliminate, region, stage
from symbayes.calculus.problem import Solved, unnamed
from symbayes.joint.joint import Variable
from symbayes.numeric.integrands import is_slow
from symbayes.questions.likelihood import (
    Unit,
    likelihood,
    nested,
    normalised,
    normalised_meaning,
    run,
    stuck_at,
    units,
)
from symbayes.questions.statement import density_term
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import over, term, times
from symbayes.steps.step import Span


@dataclass
class Meaning:
    """A joint density as the model defines it, with no algebra done: what results are checked against."""

    density: Expr
    spans: list[Span]  # of the unknowns, parents first
    data: tuple[Expr, ...]

    def integral(self, variables: Iterable[Expr] | None = None, weight: Expr = ONE) -> Expr:
        spans = self.spans if variables is None else [s for s in self.spans if s.variable in variables]
        return nested(times(weight, self.density), spans)

    def average(self, g: Expr) -> Expr:
        return over(self.integral(weight=g), self.integral())

    def posterior(self, variables: Sequence[Expr], given: Sequence[Expr] = (), normalise: bool = True) -> Expr:
        hidden = [s.variable for s in self.spans if s.variable not in (*variables, *given)]
        meaning = over(self.integral(hidden), self.integral([*hidden, *variables]) if normalise else ONE)
        return term("posterior", variables, (*given, *self.data), meaning)


@dataclass
class Part:
    """Variables that are independent of the rest of the model."""

    work: Work
    variables: list[Variable]
    wanted: frozenset[Expr]

    def __post_init__(self) -> None:
        self.units = units(self.work, self.variables)
        self.priors = [v for v in self.variables if v in self.work.joint.unknowns and not v.plate]
        self.locals = [(unit, v) for unit in self.units for v in unit.latent if v.symbol in self.wanted]
        self.unknowns = [
            *self.priors,
            *[v for unit in self.units if any(u is unit for u, _ in self.locals) for v in unit.latent],
        ]

    def terms(self, exact: bool = False) -> list[Expr]:
        """The likelihoods, then the priors. With `exact`, a proper prior has its constant."""
        work = self.work
        priors = [
            density_term(
                work,
                v,
                over(v.density, nested(v.density, [v.span]))
                if exact and v.unnormalised and not v.improper
                else normalised_meaning(work, v),
            )
            for v in reversed(self.priors)
        ]
        local = [
            term(
                "posterior",
                [v.symbol for v in u.latent],
                (*u.given(work), *[v.symbol for v in u.data]),
                over(u.joint(work), u.one(work)),
            )
            for u in self._local_units()
        ]
        return [*local, *[unit.whole(work) for unit in self.units if unit.data], *priors]

    def _local_units(self) -> list[Unit]:
        return [unit for unit in self.units if any(u is unit for u, _ in self.locals)]

    def meaning(self, exact: bool = False) -> Meaning:
        used = {parent for v in self.variables for parent in v.parents}
        data = tuple(v.name for v in self.work.joint.data if v in self.variables or v.symbol in used)
        return Meaning(times(*self.terms(exact)), [v.span for v in self.unknowns], data)

    def factors(self, exact: bool = False) -> tuple[list[Expr], list[Relation]]:
        """The formulas of `terms`, and the constraints on the unknowns. This writes the likelihood's steps."""
        work, found, constraints = self.work, [], []
        for unit in self._local_units():
            product = mul(*[normalised(work, v) for v in unit.variables])
            own = [r for v in unit.variables for r in v.constraints]
            stages = run(
                work,
                eliminate(
                    product,
                    own,
                    [[v.symbol for v in unit.latent[::-1]]],
                    work.facts,
                    work.name_centres,
                    [v.symbol for v in self.priors],
                ),
                "the posterior is improper",
            )
            if stages[-1].outcome is None:
                raise stuck_at(stages[-1])
            found.append(div(product, stages[-1].product) if self.priors else product)
            constraints += own
        for unit in self.units:
            if unit.data and self.priors or not self.locals:
                product, moving = likelihood(work, unit)
                found.append(product)
                constraints += moving
        found += [normalised(work, v, exact) for v in reversed(self.priors)]
        return found, [*constraints, *[r for v in self.priors for r in v.constraints]]

    def order(self, variables: Iterable[Variable]) -> list[Expr]:
        """Locations go first and short sums last; otherwise children go before their parents."""

        def rank(v: Variable) -> tuple[bool, bool]:
            return v.span.discrete and v.span.hi.is_Integer, not (v.span.lo in INFINITE and v.span.hi in INFINITE)

        return [v.symbol for v in sorted(list(variables)[::-1], key=rank)]  # noqa: C415 (it breaks ties)


def parts(work: Work, wanted: Iterable[Expr] = ()) -> list[Part]:
    """The model's independent parts, without the unobserved variables that neither the data nor `wanted` need."""
    joint, wanted = work.joint, frozenset(wanted)
    needed = set(wanted)
    for v in reversed(joint.variables):
        if v in joint.data or v.improper or v.symbol in needed:
            needed |= {v.symbol, *v.parents}
    groups: list[list[Variable]] = []
    for v in joint.variables:
        if v.symbol in needed:
            linked = [g for g in groups if any(u.symbol in v.parents and u in joint.unknowns for u in g)]
            groups = [g for g in groups if not any(g is other for other in linked)]
            groups.append(sorted([*[u for g in linked for u in g], v], key=joint.variables.index))
    return [Part(work, group, wanted) for group in groups]


def together(meanings: Sequence[Meaning]) -> Meaning:
    spans, data = [s for m in meanings for s in m.spans], tuple(dict.fromkeys(x for m in meanings for x in m.data))
    return Meaning(times(*[m.density for m in meanings]), spans, data)


def reduced(
    scratch: Work, found: Sequence[Part], wanted: Sequence[Expr], work: Work, exact: bool = False
) -> Meaning | None:
    """The joint density with as many of the other unknowns as possible integrated out by formula; None if that is
    none of them. The conditions that this needs go to `work`."""
    try:
        pairs = [part.factors(exact) for part in found]
    except Stuck:
        return None
    product, constraints = mul(*[f for fs, _ in pairs for f in fs]), [r for _, rs in pairs for r in rs]
    every = [v for part in found for v in part.unknowns]
    left = [v.symbol for v in every]
    for t in 2 * [t for part in found for t in part.order(part.unknowns) if t not in wanted]:
        others = [s for s in left if s != t]
        step = (
            stage(product, constraints, t, scratch.facts, unnamed, others, False)
            if t in left and (len(left) > 2 or shape(t))
            else None
        )
        if step and isinstance(step.outcome, Solved) and not is_slow(step.product):
            scratch.assume(step.solved.conditions)
            product, constraints, left = step.product, list(step.constraints), others
    if len(left) == len(every) and not any(unit.latent for part in found for unit in part.units):
        return None
    work.assume(scratch.conditions)
    own = [
        r
        for v in every
        if v.symbol in left
        for r in v.constraints
        if not depends(r.expr, [s.symbol for s in every if s.symbol not in left])
    ]
    spans = [
        Span(
            t,
            *region(t, [r for r in own if not depends(r.expr, left[k + 1 :])], scratch.facts, False)[:2],
            scratch.facts.is_integer(t),
        )
        for k, t in enumerate(left)
    ]
    inside = [call(Indicator, r.expr) for r in constraints if r not in own]
    return Meaning(times(product, *inside), spans, together([part.meaning() for part in found]).data)
