"""Entropy, Kullback-Leibler divergence, and the distribution of greatest entropy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    MINUS_ONE,
    ONE,
    ZERO,
    add,
    div,
    exp,
    free,
    log,
    mul,
    neg,
    separate,
    sub,
    subs,
)
from symbayes.algebra.facts import NULL, Facts, Relation, between, less
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import Symbols
from symbayes.algebra.polynomial import assemble, collect
from symbayes.algebra.tidy import gather_logs, log_of, spread, tidy
from symbayes.calculus.form import pieces
from symbayes.calculus.integrate import integrate, recognise
from symbayes.calculus.maximise import maximise
from symbayes.calculus.problem import Diverges, Problem
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import one_variable
from symbayes.questions.information import Expectations
from symbayes.questions.likelihood import Unit, normalised
from symbayes.questions.statement import state_model
from symbayes.questions.work import Sheet, Stuck, Work, answered
from symbayes.steps.shown import over, plus, slope, term, times, total
from symbayes.steps.step import Definition, Distributed, Law, Pair, Span, say


def average_over(work: Work, e: Expr, head: Expr, shown: Expr) -> Expr:
    """The chain from `head`, the average of `shown`, which equals `e`, over the model's one variable."""
    (v,) = work.joint.data
    averages = Expectations(work, [(Unit([v], []), normalised(work, v, True))], "this average is infinite")
    split = [separate(piece, [v.symbol]) for piece in pieces(e, v.symbol)]
    values = {s: averages.value(s) if s is not ONE else ONE for _, s in split}
    chain = (
        work.chain(head)
        .equals(averages.term(shown), "definition")
        .equals(plus(*[mul(c, values[s]) for c, s in split]), "linearity")
    )
    return chain.conclude(gather_logs(chain.tidy(add(*[mul(c, values[s]) for c, s in split]))))


def _proper(work: Work) -> Expr:
    (v,) = work.joint.data
    if v.improper:
        work.refuse("{} has no proper distribution", v.symbol)
    return normalised(work, v, True)


def entropy(distribution: Any, *, check: bool = True) -> Derivation:
    """The entropy, in nats, of a distribution, its text, or a derived density."""

    def question(work: Work) -> Answer:
        state_model(work)
        density, span = _proper(work), work.joint.data[0].span
        work.heading("Entropy")
        surprise = times(MINUS_ONE, log(term("likelihood", [span.variable], (), density)))
        head = term("H", (), (), total(times(surprise, density), *span))
        work.numerically = Answer(head, numerical=True)
        return Answer(average_over(work, neg(log_of(density, work.facts)), head, surprise))

    return answered(Work(Joint(one_variable(distribution)), "Entropy", check), question)


def kl_divergence(first: Any, second: Any, *, check: bool = True) -> Derivation:
    """KL(first ‖ second): the average under the first of the logarithm of the ratio of the densities."""
    source = one_variable(first)
    other = Work(Joint(one_variable(second, source.declared[0].symbol)), "", False)

    def question(work: Work) -> Answer:
        state_model(work)
        (v,), (w,) = work.joint.data, other.joint.data
        if v.span.discrete != w.span.discrete:
            raise ModelError("one distribution is discrete and the other is not")
        f, g = _proper(work), _proper(other)
        work.symbols.theirs = other.symbols.theirs | work.symbols.theirs
        work.facts = work.facts.given(
            [r for r in other.facts.relations if v.symbol not in free(r.expr)], other.facts.integers
        )
        work.stated += other.stated + other.conditions
        work.heading("Divergence")
        work.items.append(Definition(top := term("g", [v.symbol], (), g), g, say("{}", w.span)))
        for inner, outer in ((w.span.lo, v.span.lo), (v.span.hi, w.span.hi)):
            if not work.facts.at_most(inner, outer):
                if {inner, outer} & {sp.oo, -sp.oo} or work.facts.decide(less(inner, outer, False)) is False:
                    work.refuse(
                        "the divergence is infinite: the first distribution reaches where the second has no mass"
                    )
                work.assume([less(inner, outer, False)])
        ratio = log(over(term("likelihood", [v.symbol], (), f), top))
        head = term(
            "KL", [Pair(term("likelihood", (), (), f), "‖", term("g", (), (), g))], (), total(times(ratio, f), *v.span)
        )
        work.numerically = Answer(head, numerical=True)
        return Answer(average_over(work, sub(log_of(f, work.facts), log_of(g, work.facts)), head, ratio))

    return answered(Work(Joint(source), "Kullback-Leibler divergence", check), question)


def max_entropy(
    x: Any, lo: Any, hi: Any, moments: Mapping[Any, Any] | None = None, *, discrete: bool = False, check: bool = True
) -> Derivation:
    """The density on lo..hi of greatest entropy among those with these moments, such as `{x: m, x**2: s}`."""
    sheet = Sheet("Distribution of greatest entropy", Facts(), Symbols(), check)
    t, lo, hi = (sheet.source.expression(e, sheet.symbols) for e in (x, lo, hi))
    if not t.is_Symbol or not isinstance(moments or {}, Mapping):
        raise ModelError("write max_entropy(x, lo, hi, moments={x: m})")
    wanted = {
        sheet.source.expression(k, sheet.symbols): sheet.source.expression(v, sheet.symbols)
        for k, v in (moments or {}).items()
    }
    if any(t not in free(statistic) or t in free(value) for statistic, value in wanted.items()):
        raise ModelError(f"each moment maps a function of {t} to a constant")
    discrete = discrete or t in sheet.symbols.integers
    integers = [t, *free(lo), *free(hi)] if discrete else []
    sheet.facts = Facts().given([r for r in sheet.symbols.relations if t not in free(r.expr)], integers)
    if sheet.facts.at_most(hi, lo):
        raise ModelError(f"the range {lo}..{hi} is empty")
    sheet.unknowns = frozenset([t])
    return answered(sheet, _lagrange, Span(t, lo, hi, discrete), _independent(sheet, t, wanted))


def _independent(sheet: Sheet, t: Expr, wanted: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """The moments without those that follow from the others, which Gaussian elimination finds."""
    kept, rows = {}, dict[Expr, dict[Expr, Expr]]()
    for statistic, value in wanted.items():
        row = collect(spread(sub(statistic, value), sheet.facts), t)
        for pivot, other in rows.items():
            row = collect(sub(assemble(row), mul(div(row.get(pivot, ZERO), other[pivot]), assemble(other))), t)
        if pivots := [s for s in row if s is not ONE]:
            kept[statistic], rows[pivots[0]] = value, row
        elif sheet.facts.decide(consistent := Relation(row.get(ONE, ZERO), NULL)) is False:
            sheet.refuse("no distribution has these moments: that of {} contradicts the others", statistic)
        elif not sheet.facts.decide(consistent):
            sheet.stated.append(consistent)
    return kept


def _lagrange(sheet: Sheet, span: Span, wanted: dict[Expr, Expr]) -> Answer:
    t, lo, hi, discrete = span
    taken = {s.name for e in (*span[:3], *wanted, *wanted.values()) for s in free(e)}
    stem = next(name for name in ("lambda", "eta", "xi", "kappa") if not any(s.startswith(name) for s in taken))
    multipliers = [sp.Symbol(stem + f"_{k}" * (len(wanted) > 1)) for k in range(1, len(wanted) + 1)]
    kernel = exp(neg(add(*map(mul, multipliers, wanted))))
    sheet.heading("Lagrange multipliers")
    sheet.assume([less(lo, hi, not discrete)] if not {lo, hi} & {sp.oo, -sp.oo} else [], "Take {}.")
    sheet.facts = sheet.facts.given(between(lo, t, hi, not discrete))
    constraints = [Pair(term("E", [s], (), ZERO), "=", m) for s, m in wanted.items()]
    sheet.aside(
        "Maximise the entropy of a distribution on {}" + (", subject to {}." if wanted else "."),
        span,
        *[constraints] * bool(wanted),
    )
    f = term("likelihood", [t], (), kernel)
    sheet.say(
        "The entropy is concave. At its maximum the derivative of the Lagrangian in each {} vanishes, so that {} is a constant, and",
        f,
        plus(log(f), *map(mul, multipliers, wanted)),
    )
    sheet.items.append(Definition(f, kernel, proportional=True))
    problem = Problem(kernel, t, lo, hi, sheet.facts, discrete)
    solved = integrate(problem)
    if isinstance(solved, Diverges):
        sheet.refuse(
            "the entropy has no maximum under these constraints: no density of the form {} has a finite total", kernel
        )
    if solved is None:
        raise Stuck(say("{}", problem.shown()))
    sheet.facts = sheet.facts.given(solved.conditions)
    sheet.say(
        "Its total" + (", for {}, is" if solved.conditions else " is"),
        *[list(solved.conditions)] * bool(solved.conditions),
    )
    partition = term("Z", multipliers, (), problem.shown())
    area = sheet.chain(partition).equals(problem.shown()).follow(solved).tidy(solved.value)
    values: dict[Expr, Expr] = {}
    if wanted:
        dual = neg(add(log_of(area, sheet.facts), *map(mul, multipliers, wanted.values())))
        peaks = maximise(dual, multipliers, solved.conditions, sheet.facts, lambda _, e: e, True)
        if peaks[-1].missing:
            sheet.refuse("no distribution on this range has these moments")
        if peaks[-1].estimate is None or peaks[-1].kind == "flat":
            raise Stuck(say("the multipliers"))
        for peak in reversed(peaks):
            values[peak.t] = tidy(subs(peak.estimate, values), sheet.facts.given(peak.conditions))
        sheet.assume([c for peak in peaks for c in peak.conditions])
        equations = [
            Pair(times(MINUS_ONE, slope(log(partition), s)), "=", m) for s, m in zip(multipliers, wanted.values())
        ]
        sheet.aside("The constraints read {}. They give {}.", equations, [Pair(s, "=", values[s]) for s in multipliers])
    density = tidy(subs(div(kernel, area), values), sheet.facts)
    law = recognise(Problem(subs(kernel, values) if not discrete else density, t, lo, hi, sheet.facts, discrete))
    density = law.density(t) if law else density
    sheet.heading("Result")
    head = term("likelihood", [t], (), subs(over(kernel, problem.shown()), values))
    sheet.chain(head).equals(density, say("{}", span))
    for statistic, m in wanted.items():
        sheet.chain(term("E", [statistic], (), total(times(statistic, density), *span))).equals(m, "as required")
    sheet.items += [Distributed(head, density, final=True, law=Law(t, (), law))] if law else []
    if not law:
        sheet.chain(head).equals(density)
        sheet.mark_result()
    return Answer(density, (t,), tuple(between(lo, t, hi, not discrete)), law)
