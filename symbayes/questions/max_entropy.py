"""The distribution of greatest entropy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import assemble, collect
from symbayes.algebra.relations import NULL, Relation, less
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import log_of, spread, tidy
from symbayes.algebra.trees import free, free_in
from symbayes.calculus.integrate import area_under
from symbayes.calculus.maximise import Place, maximise
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Stuck, refuse
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.recognise import recognise
from symbayes.questions.asking import Question, answered, setting_of
from symbayes.steps.display import Role, over, plus, slope, term, times, total
from symbayes.steps.outcome import Diverges
from symbayes.steps.step import ALGEBRA, Aside, Definition, Pair, Rule, Span, say


def max_entropy(
    x: Formula,
    lo: Formula,
    hi: Formula,
    moments: Mapping[Formula, Formula] | None = None,
    *,
    discrete: bool = False,
    check: bool = True,
) -> Derivation:
    """The density on lo..hi of greatest entropy among those with these moments, such as `{x: m, x**2: s}`."""
    return answered(
        "Distribution of greatest entropy", setting_of(check=check), _read, (x, lo, hi), moments or {}, discrete
    )


def _read(q: Question, limits: Sequence[Formula], moments: Mapping[Formula, Formula], discrete: bool) -> Answer:
    t, lo, hi = map(q.read, limits)
    if not t.is_Symbol or not isinstance(moments, Mapping):
        raise ModelError("write max_entropy(x, lo, hi, moments={x: m})")
    wanted = {q.read(statistic): q.read(value) for statistic, value in moments.items()}
    if any(t not in free(statistic) or t in free(value) for statistic, value in wanted.items()):
        raise ModelError(f"each moment maps a function of {t} to a constant")
    discrete = discrete or t in q.setting.symbols.integers
    if discrete and any(end.is_Rational and not end.is_Integer for end in (lo, hi)):
        lo, hi = (call(kind, end) if end.is_Rational else end for kind, end in ((sp.ceiling, lo), (sp.floor, hi)))
    q.know([r for r in q.setting.symbols.relations if t not in free(r.expr)], free_in((t, lo, hi)) if discrete else ())
    if q.facts.at_most(hi, lo):
        raise ModelError(f"the range {lo}..{hi} is empty")
    q.change(unknowns=frozenset([t]))
    return _lagrange(q, Span(t, lo, hi, discrete), _independent(q, t, wanted))


def _independent(q: Question, t: Expr, wanted: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """The moments without those that follow from the others, which Gaussian elimination finds."""
    kept, rows = {}, dict[Expr, dict[Expr, Expr]]()
    for statistic, value in wanted.items():
        row = collect(spread(sub(statistic, value), q.facts), t)
        for pivot, other in rows.items():
            row = collect(sub(assemble(row), mul(div(row.get(pivot, ZERO), other[pivot]), assemble(other))), t)
        if pivots := [s for s in row if s is not ONE]:
            kept[statistic], rows[pivots[0]] = value, row
        elif q.facts.decide(consistent := Relation(row.get(ONE, ZERO), NULL)) is False:
            refuse("no distribution has these moments: that of {} contradicts the others", statistic)
        else:
            q.change(stated=q.setting.stated + (consistent,) * (not q.facts.decide(consistent)))
    return kept


def _lagrange(q: Question, span: Span, wanted: dict[Expr, Expr]) -> Answer:
    t, lo, hi, discrete, _ = span
    stem = next(
        name for name in ("lambda", "eta", "xi", "kappa") if not any(s.name.startswith(name) for s in q.setting.asked)
    )
    multipliers = [sp.Symbol(stem + f"_{k}" * (len(wanted) > 1)) for k in range(1, len(wanted) + 1)]
    kernel = exp(neg(add(*map(mul, multipliers, wanted))))
    q.heading("Lagrange multipliers")
    q.assume([less(lo, hi, not discrete)] if INFINITE.isdisjoint((lo, hi)) else [], "Take {}.")
    q.know(span.constraints)
    constraints = say(", subject to {}", [Pair(term("E", [s], (), ZERO), "=", m) for s, m in wanted.items()])
    q.pose("Maximise the entropy of a distribution on {}{}.", span, constraints if wanted else "")
    q.items.append(Aside(q.setting.posed[-1]))
    f = term(Role.LIKELIHOOD, [t], (), kernel)
    q.say(
        "The entropy is concave. At its maximum the derivative of the Lagrangian in each {} vanishes, so that {} is a "
        "constant, and", f, plus(log(f), *map(mul, multipliers, wanted)),
    )  # fmt: skip
    q.items.append(Definition(f, kernel, proportional=True))
    partition, solved = term("Z", multipliers, (), total(kernel, *span)), area_under(kernel, span, q.facts)
    if isinstance(solved, Diverges):
        refuse(
            "the entropy has no maximum under these constraints: no density of the form {} has a finite total", kernel
        )
    if solved is None:
        raise Stuck(say("{}", partition.value))
    q.know(solved.conditions)
    q.say("Its total{} is", say(", for {},", list(solved.conditions)) if solved.conditions else "")
    area = q.chain(partition).equals(partition.value).follow(solved).tidy(solved.value)
    may_pile_up = discrete and all(q.facts.sign(sub(s, m)) & NULL for s, m in wanted.items())  # on a few values
    moments, whole = dict(zip(multipliers, wanted.values())), Factor(partition, area, solved.conditions)
    values = _multipliers(q, moments, whole, may_pile_up) if wanted else {}
    head = f.denoting(subs(over(kernel, partition.value), values))
    found = Factor(head, tidy(subs(div(kernel, area), values), q.facts), span.constraints, (span,))
    q.heading("Result")
    found = q.run(recognise, found, ALGEBRA)
    for statistic, m in wanted.items():
        q.chain(term("E", [statistic], (), total(times(statistic, found.formula), *span))).equals(
            m, Rule("as required")
        )
    return Answer.of(Measure.of([found]))


def _multipliers(q: Question, moments: dict[Expr, Expr], partition: Factor, may_pile_up: bool) -> dict[Expr, Expr]:
    """Those that give each its moment, which maximise the dual function."""
    dual = neg(add(log_of(partition.formula, q.facts), *map(mul, moments, moments.values())))
    peaks = maximise(dual, list(moments), partition.constraints, q.facts, lambda _, e: e, True)
    if peaks[-1].missing:
        if may_pile_up:
            raise Stuck(say("moments at the edge of what is possible"))
        refuse("no distribution on this range has these moments")
    if peaks[-1].estimate is None or peaks[-1].place is Place.FLAT:
        raise Stuck(say("the multipliers"))
    values: dict[Expr, Expr] = {}
    for peak in reversed(peaks):
        values[peak.t] = tidy(subs(peak.estimate, values), q.facts.given(peak.conditions))
    q.assume([c for peak in peaks for c in peak.conditions])
    equations = [Pair(times(MINUS_ONE, slope(log(partition.name), s)), "=", m) for s, m in moments.items()]
    q.aside("The constraints read {}. They give {}.", equations, [Pair(s, "=", values[s]) for s in moments])
    return values
