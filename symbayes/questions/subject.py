"""What a question about some expressions is asked under: what is given, and the distribution of the rest."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import sympy as sp
from sympy.core.relational import Relational

from symbayes.algebra.build import add, mul, neg, power
from symbayes.algebra.constants import TWO
from symbayes.algebra.matrices import as_quadratic_form, shape
from symbayes.algebra.nodes import BINDERS, Cases, Expr
from symbayes.algebra.relations import NULL, Relation, less, only_if
from symbayes.algebra.substitute import swap, unfold
from symbayes.algebra.trees import depends, free, free_in, terms, unindexed, walk
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, several
from symbayes.joint.variable import Variable
from symbayes.probability.condition import under_posterior
from symbayes.probability.densities import own_density, state_constant
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.events import given_that, restricted
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import MOST_FACTORS, Draws, polynomial_in_sums, written_out
from symbayes.probability.parts import as_written
from symbayes.probability.statistics import in_statistics
from symbayes.questions.asking import Question
from symbayes.questions.predictive import new_draws
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role
from symbayes.steps.step import say

T = TypeVar("T")
Given = Sequence[Formula] | Formula | None  # variables, conditions and equations; by default, the data
Define = Callable[..., Answer | None]  # from a measure as it was written, and the expressions


def random_quantity(q: Question, given: Formula | None, held: Given = None) -> Expr:
    """An expression in any variables, or in a new observation. With no argument, the only variable that is not given."""
    after_data = held is None and bool(q.joint.unknowns)
    if given is None:
        return q.quantity(None) if after_data else _only_variable(q, held)
    g = as_quadratic_form(q.read(given, numbered=not after_data))
    if after_data and not new_symbols(q.joint, g):
        if not depends(g, q.unknowns) and depends(g, q.setting.data):
            raise ModelError(
                f"`{given}` is observed; say what to hold fixed instead, as in given=[] or given=['{q.joint.unknowns[0].name}']"
            )
        q.quantity(given)
    if not after_data and not depends(g, [v.name for v in q.joint.variables]) and not new_symbols(q.joint, g):
        raise ModelError(
            f"`{given}` holds no variable of the model; those are {', '.join(str(v.symbol) for v in q.joint.variables)}"
        )
    return g


def _only_variable(q: Question, held: Given) -> Expr:
    left = [v.symbol for v in q.joint.variables if v not in _held(q, held)[0]]
    if len(left) != 1:
        raise ModelError(
            f"say which quantity is meant; the variables are {', '.join(str(v.symbol) for v in q.joint.variables)}"
        )
    return left[0]


def new_symbols(joint: Joint, *expressions: Expr) -> list[Variable]:
    """The data whose next observation, such as `x_new`, is in the expressions."""
    used = {s.name for s in free_in(expressions) if s.is_Symbol and s not in joint.constants and not joint.variable(s)}
    return [v for v in joint.data if v.name.name + "_new" in used]


def _held(q: Question, given: Given) -> tuple[list[Variable], list[Relation]]:
    if given is None:
        return q.joint.data if q.joint.unknowns else [], []
    variables, conditions = [], list[Relation]()
    for item in several(given):
        if isinstance(item, (Relational, sp.And)) or isinstance(item, str) and re.search("[<>=≤≥≠]", item):
            conditions += q.read_condition(item, numbered=True)
        elif v := q.joint.variable(e := q.read(item)) or q.joint.variable(power(e, TWO)):
            variables.append(v)
        elif e not in q.joint.constants:
            raise ModelError(
                f"`{item}` is no variable of the model; to fix the value of an expression write an equation, such as `{item} == t`"
            )
    return [v for v in q.joint.variables if v in variables], conditions


@dataclass
class Subject:
    """The expressions, and the variables whose distribution they need. Those that the given ones tell something about
    are `informed`, and have a posterior. The others keep the densities that the model gives them."""

    q: Question
    expressions: list[Expr]
    conditions: list[Relation]
    informed: list[Expr]
    forward: list[Factor]  # children first
    samples: list[Draws]

    @classmethod
    def of(cls, q: Question, expressions: Sequence[Expr], given: Given = None, stated: bool = False) -> Subject:
        """This states the model, unless it is `stated`, and makes the given variables the question's data."""
        held, conditions = _held(q, given)
        if not stated:
            state_model(q)
        every = [*expressions, *[r.expr for r in conditions]]
        new = _new_observation(q, every)
        q.change(joint=(joint := q.joint.observing(held)), data=tuple(v.name for v in held))
        q.change(unknowns=frozenset(v.symbol for v in joint.unknowns).union(f.span.variable for f in new))
        behind = set[Expr]()
        for v in reversed(joint.variables):
            if v in held or v.symbol in behind or (given is None and held):
                behind |= {v.symbol, *v.parents}
        needed, informed, forward = set(free_in([*every, *[f.name for f in new]])), list[Expr](), new
        for v in (v for v in reversed(joint.unknowns) if v.name in needed):
            if v.symbol in behind:
                informed.insert(0, v.symbol)
                continue
            if v.improper:
                refuse("{} has an improper prior, and so no distribution before the data", v.symbol)
            state_constant(q, v, exact=True)
            forward.append(q.run(own_density, v, exact=True))
            needed |= v.needs
        if idle := [r for r in conditions if not depends(r.expr, map(unindexed, q.unknowns))]:
            q.require(idle, "Take {}.")
        conditions = [r for r in conditions if r not in idle]
        for e in every:
            q.require_real(e, conditions)
        for r in (r for r in conditions if r.sign == NULL):
            if q.facts.is_integer(add(*[e for e in terms(r.expr) if depends(e, map(unindexed, q.unknowns))])):
                q.know(integers=[s for e in terms(r.expr) for s in (e, neg(e)) if s.is_Symbol and s not in q.unknowns])
        return cls(q, list(expressions), conditions, informed, forward, _samples(q, every, forward, informed))

    def derive(self, define: Define | None, use: Callable[..., T], jointly: bool = False, degree: int = 0) -> T:
        """`use` takes a draft, the distribution and the expressions. If it only averages products of at most `degree`
        of them, then sums over a sample need no distribution."""
        try:
            return self._derived(define, use, jointly, degree)
        except Stuck:
            known = self.q.definition
            if known and isinstance(known.formula, Cases) and known.formula.args[-1] is sp.nan:
                self.q.define(None)  # it serves one size of the sample only
            raise

    def _derived(self, define: Define | None, use: Callable[..., T], jointly: bool, degree: int) -> T:
        q, count, every = self.q, len(self.expressions), [*self.expressions, *[r.expr for r in self.conditions]]
        small = self._small(every)
        forward, of_sums = self.forward, None
        if self.samples:
            q.define(small and define and small.answer(define))
            if self._are_polynomials(degree):
                of_sums = partial(self._of_sums, small)
            else:
                found, every = q.run(in_statistics, self.samples, every)
                forward = [*found, *[f for f in forward if all(f is not d.density for d in self.samples)]]
        expressions, conditions = every[:count], [Relation(e, r.sign) for e, r in zip(every[count:], self.conditions)]

        def defined(base: Measure) -> Answer | None:
            measure, inner = self._written(base.below(forward), conditions, expressions)
            answer = define and define(measure, *inner)
            return answer and replace(answer, definition=witness)

        def derived(draft: Draft, base: Measure) -> T:
            measure, inner = replace(base.below(forward), of_sums=of_sums), expressions
            if conditions:
                measure, inner = draft.run(given_that, measure, conditions, expressions)
            return use(draft, measure, *inner)

        witness = q.definition
        if self.informed:
            if not of_sums:
                q.define_by(self.informed, defined)
            return q.run(under_posterior, self.informed, derived, jointly)
        if not of_sums:
            q.define(defined(self._base))
        return q.run(operation(derived), self._base)

    @property
    def _base(self) -> Measure:
        if self.informed:
            return as_written(self.q.setting, self.informed)
        used = free_in([*self.expressions, *[f.name for f in self.forward]])
        return Measure((), (), tuple(s for s in self.q.setting.data if s in used), role=Role.LIKELIHOOD)

    def _written(
        self, measure: Measure, conditions: list[Relation], expressions: list[Expr]
    ) -> tuple[Measure, list[Expr]]:
        return restricted(measure, conditions, expressions, self.q.facts) if conditions else (measure, expressions)

    def _are_polynomials(self, degree: int) -> bool:
        """The sum of squares of a normal sample has a distribution that makes a shorter derivation."""
        if (
            not degree
            or self.conditions
            or self.informed
            or any(d.member in free_in(self.expressions) for d in self.samples)
        ):
            return False
        found = [polynomial_in_sums(g, self.samples) for g in self.expressions]
        if any(parts is None or any(len(sums) * degree > MOST_FACTORS for _, sums in parts) for parts in found):
            return False
        own = {one for parts in found for _, sums in parts or () for one in sums}
        normal = all(
            d.alike
            and d.density.law
            and d.density.law.family is Normal
            and (d, power(d.member, TWO)) in own
            and (d, d.member) in own
            for d in self.samples
        )
        return not (
            normal
            and len(own) == 2 * len(self.samples)
            and degree * max(len(sums) for parts in found for _, sums in parts or ()) > 2
        )

    def _small(self, every: list[Expr]) -> Small | None:
        if not self.samples or not (found := written_out(self.samples, every, self.q.facts)):
            return None
        members, rewrite, sizes = found
        measure = self._base.below(
            [*members, *[f for f in self.forward if all(f is not d.density for d in self.samples)]]
        )
        facts = self.q.facts.given(
            [r for f in members for r in f.constraints], [f.span.variable for f in members if f.span.discrete]
        )
        expressions, conditions = (
            list(map(rewrite, self.expressions)),
            [Relation(rewrite(r.expr), r.sign) for r in self.conditions],
        )
        with contextlib.suppress(Stuck):
            if conditions:
                measure, expressions = restricted(measure, conditions, expressions, facts)
            return Small(measure, expressions, rewrite, sizes)
        return None

    def _of_sums(self, small: Small | None, g: Expr) -> Expr | None:
        if not any(d.member.base in free(g) and d.member not in free(g) for d in self.samples):
            return None
        return only_if(small.sizes, small.measure.average(small.rewrite(g))) if small else mul(sp.nan, g)


class Small(NamedTuple):
    """The question for the smallest sample, member by member."""

    measure: Measure
    expressions: list[Expr]
    rewrite: Callable[[Expr], Expr]
    sizes: list[Relation]

    def answer(self, define: Define) -> Answer | None:
        found = define(self.measure, *self.expressions)
        return (
            replace(found, formula=only_if(self.sizes, found.formula))
            if found and isinstance(found.formula, sp.Expr)
            else None
        )


def _new_observation(q: Question, expressions: list[Expr]) -> list[Factor]:
    if not (data := new_symbols(q.joint, *expressions)):
        return []
    q.change(asked=frozenset(s for s in q.setting.asked if not s.name.endswith("_new")))
    twins = list(new_draws(q, [v.symbol for v in data], {})[0].values())
    q.know(r for f in twins for r in f.constraints)
    q.aside(
        "Let {} be one more observation, independent of the data given the unknowns.", [f.span.variable for f in twins]
    )
    return twins[::-1]


def _samples(q: Question, expressions: list[Expr], forward: list[Factor], informed: list[Expr]) -> list[Draws]:
    """Those of which more than the general member is used."""
    found = []
    for v in (v for v in q.joint.unknowns if v.plates):
        if not depends(
            sp.Tuple(
                *[
                    swap(e, {v.symbol: sp.Dummy()}) if v.symbol in free(e) and not _reduces(e, v) else e
                    for e in expressions
                ]
            ),
            [v.name],
        ):
            continue
        if (
            v.symbol in informed
            or len(v.plates) > 1
            or shape(v.symbol)
            or v.symbol in free_in(expressions)
            or any(s.is_Indexed and s in q.unknowns for s in v.parents)
            or any(v.symbol in f.symbols and v.symbol != f.span.variable for f in forward)
        ):
            raise Stuck(say("the joint distribution of the members of {}", v.name))
        found.append(Draws(v.plates[0], next(f for f in forward if f.span.variable == v.symbol)))
        for s in found[-1].numbered(*expressions):
            if s.indices[0] < v.plates[0].lo or q.facts.decide(less(s.indices[0], v.plates[0].hi, False)) is False:
                raise ModelError(f"`{s}` is outside the range {v.plates[0].lo}..{v.plates[0].hi}")
            q.require([less(s.indices[0], v.plates[0].hi, False)], "Take {}.")
    return found


def _reduces(e: Expr, v: Variable) -> bool:
    return any(isinstance(part, BINDERS) and v.name in free(part) for part in walk(unfold(e)))
