"""What a question about some expressions is asked under: what is given, and the distribution of the rest."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import sympy as sp

from symbayes.algebra.build import add, mul, neg, power, sub
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr, Order
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONZERO, NULL, Relation, between, less, only_if
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.trees import depends, free, free_in, terms, unindexed, walk
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.variable import Variable
from symbayes.probability.condition import under_posterior
from symbayes.probability.densities import state_constant
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.events import given_that, restricted
from symbayes.probability.forms import in_forms
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import MOST_FACTORS, Draws, Small, polynomial_in_sums, written_out
from symbayes.probability.parts import IRREGULAR, as_written, own_density
from symbayes.probability.statistics import in_statistics, normal_statistic
from symbayes.questions.asking import Question
from symbayes.questions.given import Given, held_fixed, new_symbols
from symbayes.questions.predictive import new_draws
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role
from symbayes.steps.step import say

T = TypeVar("T")
Define = Callable[..., Answer | None]  # from a measure as it was written, and the expressions


class Asked(NamedTuple):
    """Some expressions, and the conditions under which they are taken."""

    expressions: list[Expr]
    conditions: list[Relation]
    parts: Sequence[Expr] = ()  # of vectors, which are given at their own values

    @property
    def formulas(self) -> list[Expr]:
        return [*self.expressions, *[r.expr for r in self.conditions], *self.parts]

    def rewritten(self, formulas: Iterable[Expr]) -> Asked:
        found, count = list(formulas), len(self.expressions)
        return Asked(found[:count], [Relation(e, r.sign) for e, r in zip(found[count:], self.conditions)], self.parts)

    def defined(self, define: Define | None, written: Measure, facts: Facts) -> Answer | None:
        if self.parts or self.conditions and any(map(shape, written.variables)):
            return None
        if self.conditions:
            written, expressions = restricted(written, self.conditions, self.expressions, facts)
            return define and define(written, *expressions)
        return define and define(written, *self.expressions)

    def in_forms(self, draft: Draft, measure: Measure, called: Expr | None) -> tuple[Measure, Asked]:
        """With variables for its linear and quadratic forms in place of any vectors."""
        vectors = [t for t in measure.behind(sp.Tuple(*self.formulas)).variables if shape(t)]
        if not vectors:
            return measure, self
        equations = [r for r in self.conditions if r.sign == NULL and depends(r.expr, vectors)]
        forms = [add(*[e for e in terms(r.expr) if depends(e, vectors)]) for r in equations]
        observed = [*zip(self.parts, self.parts), *[(h, sub(h, r.expr)) for h, r in zip(forms, equations)]]
        rest = Asked(self.expressions, [r for r in self.conditions if r not in equations])
        measure, formulas = draft.run(in_forms, measure, rest.formulas, observed, called)
        return measure, rest.rewritten(formulas)


@dataclass
class Subject:
    """What is asked, and the variables whose distribution that needs. Those that the given ones tell something about
    are `informed`, and have a posterior. The others keep the densities that the model gives them."""

    q: Question
    asked: Asked
    informed: list[Expr]
    forward: list[Factor]  # children first
    samples: list[Draws]
    called: Expr | None = None  # the variable that a result is a function of

    @classmethod
    def of(cls, q: Question, expressions: Sequence[Expr], given: Given = None, stated: bool = False) -> Subject:
        """This states the model, unless it is `stated`, and makes the given variables the question's data."""
        held, conditions, parts = held_fixed(q, given)
        if not stated:
            state_model(q)
        asked = Asked(list(expressions), conditions, parts)
        new = _new_observation(q, asked.formulas)
        q.change(joint=(joint := q.joint.observing(held)), data=tuple(v.name for v in held))
        q.change(unknowns=frozenset(v.symbol for v in joint.unknowns).union(f.span.variable for f in new))
        told = joint.variables if given is None and held else held
        informed, forward = _needed(q, [*asked.formulas, *[f.name for f in new]], told, bool(conditions or parts))
        if (
            joint.irregular
            and new
            or joint.crossed
            and (forward or conditions or parts or given is not None or not joint.unknowns)
        ):
            raise Stuck(IRREGULAR)
        asked = Asked(asked.expressions, _about_variables(q, conditions), parts)
        for e in asked.formulas:
            q.require_real(e, asked.conditions)
        return cls(q, asked, informed, [*new, *forward], _samples(q, asked.formulas, [*new, *forward]))

    def derive(self, define: Define | None, use: Callable[..., T], jointly: bool = False, degree: int = 0) -> T:
        """`use` takes a draft, the distribution and the expressions. If it only averages products of at most `degree`
        of them, then sums over a sample may need no distribution."""
        if not self.samples:
            if degree and not (self.asked.conditions or self.asked.parts) and self._has_vectors:
                with contextlib.suppress(Stuck):
                    return self._answer(self.asked, self.forward, define, use, jointly, whole_vectors=True)
            return self._answer(self.asked, self.forward, define, use, jointly)
        small = written_out(self.samples, self.asked.formulas, self.q.facts)
        witness = self._witness(small, define) if small else None
        self.q.define(witness if small and not small.sizes else None)
        if self._are_polynomials(degree):
            measure = replace(self._base.below(self.forward), of_sums=partial(self._of_sums, small))
            value = self.q.run(operation(use), measure, *self.asked.expressions)
            self.q.define(witness)
            return value
        if self._is_normal_sum:
            measure = replace(self._base.below(self.forward), of_sums=partial(self._of_sums, small))
            found = self.q.run(normal_statistic, measure, self.samples[0], self.asked.expressions[0])
            return self._answer(Asked(found.variables, []), [found], define, use, jointly, witness)
        densities, formulas = self.q.run(in_statistics, self.samples, self.asked.formulas)
        return self._answer(self.asked.rewritten(formulas), [*densities, *self._others], define, use, jointly, witness)

    def _answer(
        self, asked: Asked, forward: list[Factor], define: Define | None, use: Callable[..., T], jointly: bool,
        witness: Answer | None = None, whole_vectors: bool = False,
    ) -> T:  # fmt: skip
        q = self.q

        def defined(base: Measure) -> Answer | None:
            answer = asked.defined(define, base.below(forward), q.facts)
            return answer and replace(answer, definition=witness and replace(witness, numerical=True))

        def derived(draft: Draft, base: Measure) -> T:
            measure = base.below(forward)
            measure, (expressions, conditions, _) = (
                (measure, asked) if whole_vectors else asked.in_forms(draft, measure, self.called)
            )
            if conditions:
                measure, expressions = draft.run(given_that, measure, conditions, expressions)
            return use(draft, measure, *expressions)

        if self.informed:
            q.define_by(self.informed, defined)
            return q.run(under_posterior, self.informed, derived, jointly)
        q.define(defined(self._base))
        return q.run(operation(derived), self._base)

    @property
    def _base(self) -> Measure:
        """What the densities that are not informed stand on, as it was written."""
        if self.informed:
            return as_written(self.q.setting, self.informed)
        used = free_in([*self.asked.expressions, *[f.name for f in self.forward]])
        return Measure((), (), tuple(s for s in self.q.setting.data if s in used), role=Role.LIKELIHOOD)

    @property
    def _has_vectors(self) -> bool:
        return any(shape(v.symbol) for v in self.q.joint.unknowns)

    @property
    def _others(self) -> list[Factor]:
        return [f for f in self.forward if all(f is not d.density for d in self.samples)]

    @property
    def _is_normal_sum(self) -> bool:
        """Whether one expression is asked about, which is linear in several sums over normal samples."""
        if len(self.asked.formulas) > 1 or self.informed or self._others or not all(d.is_normal for d in self.samples):
            return False
        products = [sums for _, sums in polynomial_in_sums(self.asked.formulas[0], self.samples) or () if sums]
        return len(products) > 1 and all(len(sums) == 1 and linear(sums[0][1], sums[0][0].member) for sums in products)

    def _are_polynomials(self, degree: int) -> bool:
        """For the variance of a normal sample's scatter, its distribution makes the shorter derivation."""
        if not degree or self.asked.conditions or self.informed:
            return False
        found = [polynomial_in_sums(g, self.samples) for g in self.asked.expressions]
        products = [sums for parts in found for _, sums in parts or ()]
        most, used = degree * max(map(len, products), default=0), {one for sums in products for one in sums}
        scatter = {(d, power(d.member, k)) for d in self.samples if d.alike and d.is_normal for k in (ONE, TWO)}
        return None not in found and most <= MOST_FACTORS and not (used == scatter and most > 2)

    def _witness(self, small: Small, define: Define | None) -> Answer | None:
        """The question's definition for the smallest sample, member by member."""
        members = Measure.of(small.densities)
        facts = self.q.facts.given(members.constraints, [s.variable for s in members.spans if s.discrete])
        asked = self.asked.rewritten(map(small.rewrite, self.asked.formulas))
        with contextlib.suppress(Stuck):
            found = asked.defined(define, self._base.below([*small.densities, *self._others]), facts)
            if found and isinstance(found.formula, sp.Expr):
                return replace(found, formula=only_if(small.sizes, found.formula))
        return None

    def _of_sums(self, small: Small | None, g: Expr) -> Expr | None:
        if not any(d.is_reduced_in(g) for d in self.samples):
            return None
        if small is None:
            return mul(sp.nan, g)  # too many members to integrate over, so its steps stay unchecked
        return only_if(small.sizes, self._base.below([*small.densities, *self._others]).average(small.rewrite(g)))


def _needed(
    q: Question, formulas: list[Expr], told: list[Variable], conditional: bool
) -> tuple[list[Expr], list[Factor]]:
    """Of the unknowns behind the formulas: those that are behind the `told` variables too, and the others' densities."""
    needed, behind = set(free_in(formulas)), {v.symbol for v in told}
    informed, forward = list[Expr](), list[Factor]()
    for v in reversed(q.joint.variables):
        if v.symbol in behind:
            behind |= v.parents
        if v.name not in needed or v in q.joint.data:
            continue
        if v.symbol in behind:
            informed.insert(0, v.symbol)
        elif v.improper and conditional:
            raise Stuck(say("a condition under the improper prior of {}", v.symbol))
        elif v.improper:
            refuse("{} has an improper prior, and so no distribution before the data", v.symbol)
        else:
            state_constant(q, v, exact=True)
            forward.append(q.run(own_density, v, exact=True))
            needed |= v.needs
    return informed, forward


def _about_variables(q: Question, conditions: list[Relation]) -> list[Relation]:
    """The others are taken to hold. What a count is said to equal is a whole number."""
    random = list(map(unindexed, q.unknowns))
    q.require([r for r in conditions if not depends(r.expr, random)], "Take {}.")
    found = [_one_sided(r, q.facts) for r in conditions if depends(r.expr, random)]
    for r in (r for r in found if r.sign == NULL):
        value = add(*[e for e in terms(r.expr) if not depends(e, random)])
        if q.facts.is_integer(sub(r.expr, value)):
            q.know(integers=[s for e in terms(value) for s in (e, neg(e)) if s.is_Symbol])
    return found


def _one_sided(r: Relation, facts: Facts) -> Relation:
    """A count that is not 0 is positive."""
    sides = [Relation(e) for e in (r.expr, neg(r.expr)) if r.sign == NONZERO and facts.nonnegative(e)]
    return sides[0] if sides else r


def _new_observation(q: Question, expressions: list[Expr]) -> list[Factor]:
    if not (data := new_symbols(q.joint, *expressions)):
        return []
    q.change(asked=frozenset(s for s in q.setting.asked if not s.name.endswith("_new")))
    twins = list(new_draws(q, [v.symbol for v in data], {})[0].values())
    q.know(r for f in twins for r in f.constraints)
    q.aside("Let {} be one more observation, drawn like the others.", [f.span.variable for f in twins])
    return twins[::-1]


def _samples(q: Question, formulas: list[Expr], forward: list[Factor]) -> list[Draws]:
    """Those of which more than the general member is used."""
    parts = [part for e in formulas for part in walk(unfold(e))]
    used = free_in(p for p in parts if isinstance(p, (*BINDERS, Order)) or p.is_Indexed and not q.joint.variable(p))
    found = []
    for v in (v for v in q.joint.unknowns if v.plates and v.name in used):
        users = [f for f in forward if v.symbol in f.symbols or v.symbol in f.variables]
        is_plain = len(v.plates) == 1 and not shape(v.symbol) and not any(s.is_Indexed for s in v.parents & q.unknowns)
        if not is_plain or [f.variables for f in users] != [[v.symbol]] or v.symbol in free_in(formulas):
            raise Stuck(say("the joint distribution of the members of {}", v.name))
        found.append(Draws(v.plates[0], users[0]))
        _, lo, hi = v.plates[0]
        for s in found[-1].numbered(*formulas):
            if any(q.facts.decide(r) is False for r in between(lo, s.indices[0], hi, False)):
                raise ModelError(f"`{s}` is outside the range {lo}..{hi}")
            q.require(between(lo, s.indices[0], hi, False), "Take {}.")
        places = sorted(
            (s.indices[0] for s in found[-1].numbered(*formulas)),
            key=lambda k: subs(k, {hi: sp.Integer(10**9)}) if free(k) <= {hi} else 0,
        )
        q.require(itertools.starmap(less, itertools.pairwise(places)), "Take {}.")
    return found
