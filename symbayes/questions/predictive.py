"""The density of one more observation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import ONE, add, call, depends, free, mul, subs
from symbayes.algebra.facts import Relation, between
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import recognise
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import WRITTEN
from symbayes.errors import ModelError
from symbayes.joint.joint import Variable
from symbayes.questions.expectation import average, in_some_order, meaning_of, unknowns_in
from symbayes.questions.likelihood import nested, units
from symbayes.questions.posterior import Conditional
from symbayes.questions.statement import state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import term, times
from symbayes.steps.step import Distributed, Law, Span
from symbayes.syntax.letters import spelled


def _renaming(work: Work, chosen: list[Variable], changes: dict[str, Any]) -> dict[Expr, Expr]:
    """x[i] becomes x_new, and each changed constant its new value."""
    joint, values = work.joint, dict[Expr, Expr]()
    for v in chosen:
        members = [s for s in free(v.density) | free(v.span.lo) | free(v.span.hi) if s.is_Indexed]
        for s in (v.symbol, *sorted(members, key=lambda s: s.name)):
            values.setdefault(s, work.fresh([(s.args[0] if s.is_Indexed else s).name + "_new"]))
        if v.plate:
            values[v.plate.i] = add(v.plate.hi, ONE)
    constants = {spelled(s.name): s for s in joint.constants}
    for name, value in changes.items():
        if spelled(name) not in constants:
            raise ModelError(f"`{name}` is not a constant of the model; its constants are {', '.join(map(str, joint.constants))}")
        s = constants[spelled(name)]
        values[s[joint.ranges[s].i] if s in joint.ranges else s] = work.take(value)
    return values


def predictive(work: Work, given: tuple[Any, ...], changes: dict[str, Any]) -> Answer:
    work.need_unknowns()
    joint = work.joint
    data = [joint.variable(work.take(g)) for g in given] or list(joint.data)
    if any(v not in joint.data for v in data):
        raise ModelError(f"a predictive is of observed variables; these are {', '.join(map(str, work.data))}")
    latent = [v for unit in units(work, joint.variables) if any(v in data for v in unit.data) for v in unit.latent]
    chosen = [v for v in joint.variables if v in data or v in latent]
    values = _renaming(work, chosen, changes)
    spans = [Span(*[subs(e, values) for e in v.span[:3]], v.span.discrete) for v in chosen]
    new = [s.variable for s, v in zip(spans, chosen) if v in data]
    constraints = [r for s, v in zip(spans, chosen) if v in data for r in between(s.lo, s.variable, s.hi, not s.discrete)]
    state_model(work)
    needs = [r.map(values) for r in joint.stated if depends(r.expr, values) and not depends(r.expr, [v.symbol for v in chosen])]
    needs += [r.map(values) for v in chosen for _, r in v.distribution.requirements() if not depends(r.expr, work.unknowns)]
    if any(work.facts.decide(r) is False for r in needs):
        raise ModelError(f"the new observation cannot have {', '.join(f'{k} = {v}' for k, v in changes.items())}")
    integers = [s for old, e in values.items() if work.facts.is_integer(old) for s in free(e)]
    work.stated += [r for r in needs if not work.facts.decide(r)]
    work.extra += [s for e in values.values() for s in free(e) if s not in (*work.space().symbols, *[span.variable for span in spans])]
    work.extra += [s.variable for s in spans]
    own = [r.map(values) for r in joint.facts.relations if depends(r.expr, [s for s in values if s.is_Indexed or joint.variable(s)])]
    moving = [r for r in constraints if depends(r.expr, work.unknowns)]
    work.facts = work.facts.given([*needs, *[r for r in own if r not in moving and work.facts.tighten(r) not in moving]], integers)
    density = mul(*[subs(v.density, values) for v in chosen if v in data])
    hidden = [Conditional(s, term("prior", [s.variable], unknowns_in(work, v.density), subs(v.density, values)), subs(v.density, values), None, ())
              for s, v in zip(spans, chosen) if v in latent][::-1]  # fmt: skip
    wanted = [t for t in unknowns_in(work, density, *[c.density for c in hidden], *[r.expr for r in moving]) if not t.is_Indexed]
    shown = term("likelihood", new, [*[c.span.variable for c in hidden], *unknowns_in(work, density, *[r.expr for r in moving])], times(density, *[call(Indicator, r.expr) for r in moving]))
    meaning = meaning_of(work, wanted)
    head = term("predictive", new, meaning.data, meaning.average(nested(times(shown, *[c.density for c in hidden]), [c.span for c in hidden[::-1]])))
    fixed = [r for r in constraints if r not in moving]
    work.numerically = Answer(head, tuple(new), tuple(fixed), numerical=True)

    def use(work: Work, found: list[Conditional]) -> tuple[Expr, list[Relation]]:
        work.heading("Predictive")
        laws = [Law(s.variable, tuple(unknowns_in(work, subs(v.density, values), s.lo, s.hi)), replace(v.distribution, plate=None).map(lambda e: subs(e, values)))
                if v.distribution.family not in WRITTEN else s.variable for s, v in zip(spans, chosen)]  # fmt: skip
        work.aside("Let {} be one more observation, independent of the data given the unknowns.", laws)
        return average(work, [*hidden, *found], density, head, "the predictive density is infinite", moving, shown, "average over the posterior")

    value, left = in_some_order(work, wanted, use)
    support = (*fixed, *left)
    law = None
    if len(new) == 1:
        lo, hi, _, unsolved = region(new[0], support, work.facts, spans[-1].discrete)
        law = None if unsolved else recognise(Problem(value, new[0], lo, hi, work.facts, spans[-1].discrete))
    if law is None:
        return Answer(work.last_chain.conclude(value), tuple(new), support)
    work.say(f"This is {law.family.spoken} distribution:")
    work.items.append(Distributed(head, law.density(new[0]), final=True, law=Law(new[0], meaning.data, law)))
    return Answer(law.density(new[0]), tuple(new), support, law)
