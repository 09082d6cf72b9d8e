"""The density of one more observation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from symbayes.algebra.build import ONE, add, call, depends, free, mul, subs, unindexed
from symbayes.algebra.facts import Relation, between
from symbayes.algebra.matrices import Array, domain, rows, shape
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import recognise
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import WRITTEN
from symbayes.errors import ModelError
from symbayes.joint.joint import Variable
from symbayes.questions.expectation import average, define, in_some_order, meaning_of, unknowns_in
from symbayes.questions.likelihood import nested, normalised, units
from symbayes.questions.posterior import Conditional
from symbayes.questions.statement import state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import term, times
from symbayes.steps.step import Distributed, Law, Span
from symbayes.syntax.letters import spelled


@dataclass
class NewObservation:
    variables: list[Expr]
    density: Expr
    shown: Expr  # the density's name
    hidden: list[Conditional]  # its own unobserved variables
    moving: list[Relation]  # the ends of its support that depend on an unknown
    fixed: list[Relation]
    laws: list[Any]


def _renaming(work: Work, chosen: list[Variable], changes: dict[str, Any]) -> dict[Expr, Expr]:
    """x[i] becomes x_new, and each changed constant its new value."""
    joint, values = work.joint, dict[Expr, Expr]()
    for v in chosen:
        members = [s for s in free(v.density) | free(v.span.lo) | free(v.span.hi) if s.is_Indexed]
        count = rows(v.symbol) if shape(v.symbol) and not v.plate and not v.span.discrete else None
        if (
            count is not None
            and count in joint.sizes
            and not any(count in (shape(u.symbol) or ()) for u in joint.unknowns)
        ):  # new rows
            values.setdefault(count, work.fresh([count.name + "_new"]))
            members += [s for s in free(v.density) if s.is_Symbol and shape(s) and rows(s) == count]
        for s in (v.symbol, *sorted(members, key=lambda s: s.name)):
            new = work.fresh([(unindexed(s)).name + "_new"])
            if size := shape(s):
                new = Array(
                    new.name, (subs(size[0], values), subs(size[1], values)), "counts" if v.span.discrete else domain(s)
                )
            values.setdefault(s, new)
        if v.plate:
            values[v.plate.i] = add(v.plate.hi, ONE)
    constants = {spelled(s.name): s for s in joint.constants}
    for name, value in changes.items():
        if spelled(name) not in constants:
            raise ModelError(
                f"`{name}` is not a constant of the model; its constants are {', '.join(map(str, joint.constants))}"
            )
        s = constants[spelled(name)]
        values[s[joint.ranges[s].i] if s in joint.ranges else s] = work.take(value)
    return values


def new_observation(work: Work, given: tuple[Any, ...], changes: dict[str, Any]) -> NewObservation:
    """One more draw of the data; this adds its symbols and their facts to the work."""
    joint = work.joint
    data = [joint.variable(work.take(g)) for g in given] or list(joint.data)
    if any(v not in joint.data for v in data):
        raise ModelError(f"a predictive is of observed variables; these are {', '.join(map(str, work.data))}")
    latent = [v for unit in units(work, joint.variables) if any(v in data for v in unit.data) for v in unit.latent]
    chosen = [v for v in joint.variables if v in data or v in latent]
    values = _renaming(work, chosen, changes)
    spans = {v: Span._make([*[subs(e, values) for e in v.span[:3]], v.span.discrete]) for v in chosen}
    densities = {v: subs(normalised(work, v), values) for v in chosen}
    seen = [v for v in chosen if v in data]
    constraints = [r for v in seen for r in between(spans[v].lo, spans[v].variable, spans[v].hi, not v.span.discrete)]
    moving = [r for r in constraints if depends(r.expr, work.unknowns)]
    needs = [
        r.map(values)
        for r in joint.stated
        if depends(r.expr, values) and not depends(r.expr, [v.symbol for v in chosen])
    ]
    needs += [
        r.map(values) for v in chosen for _, r in v.distribution.requirements() if not depends(r.expr, work.unknowns)
    ]
    if any(work.facts.decide(r) is False for r in needs):
        raise ModelError(f"the new observation cannot have {', '.join(f'{k} = {v}' for k, v in changes.items())}")
    work.stated += [r for r in dict.fromkeys(needs) if not work.facts.decide(r)]
    drawn = [s.variable for s in spans.values()]
    known = (*work.space().symbols, *drawn)
    work.extra += [
        *sorted(
            {s for e in values.values() for s in free(e) if s not in known}, key=lambda s: (bool(shape(s)), s.name)
        ),
        *drawn,
    ]
    own = [
        r.map(values)
        for r in joint.facts.relations
        if depends(r.expr, [s for s in values if s.is_Indexed or joint.variable(s)])
    ]
    integers = [s for old, e in values.items() if work.facts.is_integer(old) for s in free(e)]
    work.facts = work.facts.given(
        [*needs, *[r for r in own if r not in moving and work.facts.tighten(r) not in moving]], integers
    )
    hidden = [
        Conditional(
            spans[v],
            term("prior", [spans[v].variable], unknowns_in(work, v.density), densities[v]),
            densities[v],
            None,
            (),
        )
        for v in reversed(latent)
    ]
    density, new = mul(*[densities[v] for v in seen]), [spans[v].variable for v in seen]
    parents = [*[c.span.variable for c in hidden], *unknowns_in(work, density, *[r.expr for r in moving])]
    shown = term("likelihood", new, parents, times(density, *[call(Indicator, r.expr) for r in moving]))
    laws = [
        s.variable if v.distribution.family in WRITTEN or v.unnormalised
        else Law(s.variable, tuple(unknowns_in(work, densities[v], s.lo, s.hi)), replace(v.distribution, plate=None).map(lambda e: subs(e, values)))
        for v, s in spans.items()
    ]  # fmt: skip
    fixed = [*[r for r in constraints if r not in moving], *[r.map(values) for v in seen for r in v.totals]]
    return NewObservation(new, density, shown, hidden, moving, fixed, laws)


def predictive(work: Work, given: tuple[Any, ...], changes: dict[str, Any]) -> Answer:
    work.need_unknowns()
    state_model(work)
    new = new_observation(work, given, changes)
    parts = (new.density, *[c.density for c in new.hidden], *[r.expr for r in new.moving])
    wanted = [t for t in unknowns_in(work, *parts) if not t.is_Indexed]
    meaning = meaning_of(work, wanted)
    one = nested(times(new.shown, *[c.density for c in new.hidden]), [c.span for c in new.hidden[::-1]])
    head = term("predictive", new.variables, meaning.data, meaning.average(one))
    define(work, wanted, lambda joint: Answer(joint.average(one), tuple(new.variables), tuple(new.fixed)))

    def use(work: Work, found: list[Conditional]) -> tuple[Expr, list[Relation]]:
        work.heading("Predictive")
        work.aside("Let {} be one more observation, independent of the data given the unknowns.", new.laws)
        what, reason = "the predictive density is infinite", "average over the posterior"
        return average(work, [*new.hidden, *found], new.density, head, what, new.moving, new.shown, reason)

    value, left = in_some_order(work, wanted, use)
    support, x, law = (*new.fixed, *left), new.variables[0], None
    if len(new.variables) == 1:
        lo, hi, _, unsolved = region(x, support, work.facts, work.facts.is_integer(x))
        law = None if unsolved else recognise(Problem(value, x, lo, hi, work.facts, work.facts.is_integer(x)), True)
    if law is None:
        return Answer(work.last_chain.conclude(value), tuple(new.variables), support)
    work.say(f"This is {law.family.spoken} distribution:")
    work.items.append(Distributed(head, law.density(x), final=True, law=Law(x, meaning.data, law)))
    return Answer(law.density(x), (x,), support, law)
