"""The density of one more observation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from symbayes.algebra.build import add
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Array, domain, rows, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import depends, free_in, size, unindexed
from symbayes.calculus.eliminate import span_of
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.joint.variable import Variable
from symbayes.probability.condition import under_posterior
from symbayes.probability.draft import Draft
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure, nested
from symbayes.probability.parts import indicators, observations, own_density
from symbayes.probability.recognise import recognise
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, term, times
from symbayes.steps.rules import SIMPLIFY
from symbayes.steps.step import Law, Rule, Step
from symbayes.syntax.letters import spelled


@dataclass(frozen=True)
class NewObservation:
    likelihood: Factor  # its constraints are the ends of its support that move with an unknown
    hidden: Measure  # its own unobserved variables
    variables: tuple[Expr, ...]
    support: tuple[Relation, ...]
    atoms: dict[Expr, tuple[Expr, ...]]
    laws: list[Law | Expr]  # for a sentence


def new_draws(
    q: Question, given: Sequence[Formula], changes: Mapping[str, Formula]
) -> tuple[dict[Variable, Factor], dict[Expr, Expr]]:
    """The density of each variable's next draw, and the symbols that take the place of the old ones."""
    chosen = _drawn_again(q, given)
    values = _twins(q.setting, chosen) | _changed(q, changes)
    twins = {v: q.run(own_density, v).renamed(values) for v in chosen}
    _introduce(q, chosen, values, changes)
    return twins, values


def new_observation(q: Question, given: Sequence[Formula], changes: Mapping[str, Formula]) -> NewObservation:
    """One more draw of the data, whose symbols and facts the question then knows."""
    twins, values = new_draws(q, given, changes)
    chosen = list(twins)
    seen = Measure.of(f for v, f in twins.items() if v in q.joint.data)
    variables = tuple(f.span.variable for f in seen.factors)
    moving = tuple(r for r in seen.constraints if depends(r.expr, q.unknowns))
    members = [s for s in values if s.is_Indexed or q.joint.variable(s)]
    own = [r.map(values) for r in q.joint.facts.relations if depends(r.expr, members)]
    q.know(r for r in own if r not in moving and q.facts.tighten(r) not in moving)
    hidden = Measure.of(
        replace(f, name=term(Role.PRIOR, f.variables, q.setting.unknowns_in(v.density), f.formula), law=None)
        for v, f in reversed(twins.items())
        if v not in q.joint.data
    )
    parents = [*hidden.variables[::-1], *q.setting.unknowns_in(seen.formula, *[r.expr for r in moving])]
    name = term(Role.LIKELIHOOD, variables, parents, times(seen.formula, *indicators(moving)))
    support = (*[r for r in seen.constraints if r not in moving], *[r.map(values) for v in chosen for r in v.totals])
    laws = [
        Law(f.span.variable, tuple(q.setting.unknowns_in(*f.symbols)), f.law) if f.law else f.span.variable
        for f in twins.values()
    ]
    return NewObservation(Factor(name, seen.formula, moving), hidden, variables, support, seen.atoms, laws)


def _drawn_again(q: Question, given: Sequence[Formula]) -> list[Variable]:
    """The data that were asked for, and their own unobserved variables."""
    data = [q.joint.variable(q.read(g)) for g in given] or list(q.joint.data)
    if any(v not in q.joint.data for v in data):
        raise ModelError(f"a predictive is of observed variables; these are {', '.join(map(str, q.setting.data))}")
    behind = [v for unit in observations(q.joint) if any(v in data for v in unit.observed) for v in unit.variables]
    return [v for v in q.joint.variables if v in data or (v in behind and v not in q.joint.data)]


def _twins(setting: Setting, chosen: list[Variable]) -> dict[Expr, Expr]:
    """x[i] becomes x_new, and so do its covariates. A vector of data gets new rows."""
    values: dict[Expr, Expr] = {}
    for v in chosen:
        members = [s for s in v.needs if s.is_Indexed]
        if count := _free_rows(setting.joint, v):
            values.setdefault(count, setting.fresh(count.name + "_new"))
            members += [s for s in v.needs if s.is_Symbol and shape(s) and rows(s) == count]
        for s in (v.symbol, *sorted(members, key=lambda s: s.name)):
            new = setting.fresh(unindexed(s).name + "_new")
            if size := shape(s):
                new = Array(new.name, (subs(size[0], values), subs(size[1], values)), domain(s))
            values.setdefault(s, new)
        values |= {plate.i: add(plate.hi, ONE) for plate in v.plates}
    return values


def _free_rows(joint: Joint, v: Variable) -> Expr | None:
    """The length of a vector of data, if no unknown is tied to it."""
    count = rows(v.symbol) if shape(v.symbol) and not v.plates and not v.span.discrete else None
    return count if count in joint.sizes and not any(count in (shape(u.symbol) or ()) for u in joint.unknowns) else None


def _changed(q: Question, changes: Mapping[str, Formula]) -> dict[Expr, Expr]:
    constants = {spelled(s.name): q.setting.space.member(s) for s in q.joint.constants}
    if odd := [name for name in changes if spelled(name) not in constants]:
        raise ModelError(
            f"`{odd[0]}` is not a constant of the model; its constants are {', '.join(map(str, q.joint.constants))}"
        )
    return {constants[spelled(name)]: q.read(value) for name, value in changes.items()}


def _introduce(q: Question, chosen: list[Variable], values: dict[Expr, Expr], changes: Mapping[str, Formula]) -> None:
    """The new symbols, constants first, and what the model requires of those."""
    old = [v.symbol for v in chosen]
    needs = [r for r in q.joint.stated if depends(r.expr, values) and not depends(r.expr, old)]
    needs += [r for v in chosen for _, r in v.distribution.requirements() if not depends(r.expr, q.unknowns)]
    if any(q.facts.decide(r.map(values)) is False for r in needs):
        raise ModelError(f"the new observation cannot have {', '.join(f'{k} = {v}' for k, v in changes.items())}")
    drawn = [values[s] for s in old]
    constants = free_in(values.values()).difference(q.setting.space.symbols, drawn)
    integers = free_in(e for s, e in values.items() if q.facts.is_integer(s))
    q.know(integers=integers, new=[*sorted(constants, key=lambda s: (bool(shape(s)), s.name)), *drawn])
    q.require(r.map(values) for r in needs)


def predictive_density(q: Question, given: Sequence[Formula], changes: Mapping[str, Formula]) -> Answer:
    q.need_unknowns()
    state_model(q)
    new = new_observation(q, given, changes)
    q.pose("Find the predictive distribution of one more observation, {}.", new.laws)
    one = nested(times(new.likelihood.name, *[f.formula for f in new.hidden.factors]), new.hidden.spans)
    wanted = [t for t in q.setting.unknowns_in(one) if not t.is_Indexed]
    written = q.define_by(wanted, lambda joint: Answer(joint.average(one), new.variables, new.support))
    head = term(Role.PREDICTIVE, new.variables, written.given, written.average(one))

    def use(draft: Draft, found: Measure) -> Factor:
        draft.heading("Predictive")
        draft.aside("Let {} be one more observation, independent of the data given the parameters.", new.laws)
        both, rule = Measure.of((*new.hidden.factors, *found.factors)), Rule("average over the posterior")
        return draft.run(expect, both, new.likelihood, head, "the predictive density is infinite", rule)

    found = q.run(under_posterior, wanted, use)
    support = (*new.support, *found.constraints)
    spans = tuple(span_of(x, support, q.facts)._replace(atoms=new.atoms.get(x, ())) for x in new.variables)
    named, last = recognise(q.setting, replace(found, constraints=support, spans=spans)), q.items[-1]
    if named.value.law and isinstance(last, Step) and last.rule == SIMPLIFY and size(last.right) > size(last.left):
        q.items.pop()  # the family says it better
    found = q.keep(named)
    formula = found.formula if found.law else q.conclude(found.formula)
    return Answer(formula, new.variables, support, found.law, atoms=sum(new.atoms.values(), ()))
