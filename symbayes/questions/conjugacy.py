"""Exponential families, sufficient statistics and conjugate priors."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.matrices import Domain, Entries, shape, symbol_like
from symbayes.algebra.nodes import BINDERS, Expr, Indicator, Kind, Name
from symbayes.algebra.polynomial import collect, factor, is_zero
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import swap, unfold
from symbayes.algebra.tidy import log_of, orient, tidy
from symbayes.algebra.trees import depends, free, looks_negative, node, terms, walk
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import integrate
from symbayes.calculus.log_linear import log_linear
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.condition import kernel_of, posterior
from symbayes.probability.densities import likelihood, observation
from symbayes.probability.draft import Stuck, refuse
from symbayes.probability.measure import Factor
from symbayes.probability.parts import Unit, observations
from symbayes.probability.recognise import law_of
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, plus, term, times
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import BAYES, DEFINITION
from symbayes.steps.step import ALGEBRA, Definition, Law, Pair, say


def _only_unit(q: Question) -> Unit:
    found = observations(q.joint)
    if len(found) != 1 or found[0].inner:
        raise ModelError("this question is about the density of one observed variable or sample")
    return found[0]


class NaturalForm(NamedTuple):
    """exp(base + Σ ηT - partition)."""

    base: Expr
    parameters: dict[Expr, Expr]  # the η of each statistic T
    partition: Expr


def natural_form(q: Question, unit: Unit, variables: list[Expr]) -> NaturalForm | None:
    one = observation(q.setting, unit).value
    if any(depends(r.expr, variables) for r in one.constraints):
        return None
    data = [v.symbol for v in unit.data]
    found = dict(collect(log_of(one.formula, q.facts), *data))
    pieces = collect(found.pop(ONE, ZERO), *variables)
    base = [pieces.get(ONE, ZERO), *[mul(c, s) for s, c in found.items() if not depends(mul(c, s), variables)]]
    natural = {s: c for s, c in found.items() if depends(mul(c, s), variables)}
    if any(depends(s, variables) for s in natural):
        return None
    for s, c in natural.items():
        constant = collect(c, *variables).get(ONE, ZERO)
        base.append(mul(constant, s))
        natural[s] = _as_log_ratio(tidy(sub(c, constant), q.facts))
    return NaturalForm(add(*base), natural, neg(add(*[mul(c, s) for s, c in pieces.items() if s is not ONE])))


def _as_log_ratio(e: Expr) -> Expr:
    logs = sorted(terms(e), key=looks_negative)
    is_difference = len(logs) == 2 and type(logs[0]) is type(neg(logs[1])) is sp.log
    return node(sp.log, div(logs[0].args[0], neg(logs[1]).args[0])) if is_difference else e


def exponential_family(q: Question, variables: list[Expr]) -> Answer:
    state_model(q)
    unit = _only_unit(q)
    if any(depends(r.expr, variables) for v in unit.data for r in v.constraints):
        refuse("this is no exponential family: the support of {} moves with the parameter", unit.data[0].symbol)
    if (found := natural_form(q, unit, variables)) is None:
        raise Stuck(say("an exponential-family form of {}", unit.one(q.setting)))
    base, natural, partition = found
    data, marks = [v.symbol for v in unit.data], [None] if len(natural) == 1 else range(1, len(natural) + 1)
    parts = {"h": term("h", data, (), tidy(exp(base), q.facts))}
    for k, (statistic, eta) in zip(marks, natural.items()):
        parts |= {
            f"T{k or ''}": term("T", data, (), statistic, below=k),
            f"eta{k or ''}": term("eta", variables, (), eta, below=k),
        }
    parts["A"] = term("A", variables, (), partition)
    exponent = plus(*[times(parts[f"eta{k or ''}"], parts[f"T{k or ''}"]) for k in marks], times(-ONE, parts["A"]))
    q.heading("Exponential family")
    q.aside("Move all that depends on {} into an exponent:", variables)
    written = plus(*[times(statistic, eta) for statistic, eta in natural.items()], neg(partition))
    chain = q.chain(unit.one(q.setting)).equals(times(parts["h"].value, node(sp.exp, written)))
    chain.equals(times(parts["h"], node(sp.exp, exponent)))
    q.mark_result()
    q.aside("Here")
    q.items += [Definition(part, part.value) for part in parts.values()]
    return Answer({key: part.value for key, part in parts.items()})


def _kernel(q: Question, variables: list[Expr]) -> tuple[Unit, Factor, list[Expr]]:
    """The likelihood's kernel, and the statistics through which alone it depends on the data."""
    state_model(q)
    found = q.run(likelihood, unit := _only_unit(q))
    kernel, data = (
        Factor(found.name, kernel_of(found.formula, variables, q.facts), found.constraints),
        [v.name for v in unit.data],
    )
    shown = [
        part for e in (kernel.formula, *[r.expr for r in kernel.constraints]) for part in walk(e) if depends(part, data)
    ]
    if any(isinstance(part, BINDERS) and depends(part, variables) for part in shown):
        raise Stuck(say("a statistic that is sufficient and shorter than the sample itself"))
    return unit, kernel, list(dict.fromkeys(part for part in shown if isinstance(part, Name) or part in data))


def sufficient_statistics(q: Question, variables: list[Expr]) -> Answer:
    _, kernel, statistics = _kernel(q, variables)
    q.heading("Sufficient statistics")
    q.aside("Up to a factor that is free of {}, the likelihood is", variables)
    rule = ALGEBRA.saying("for {}", list(kernel.constraints)) if kernel.constraints else ALGEBRA
    q.chain(kernel.name).proportional(variables, kernel.formula, rule)
    which = "pair" if len(statistics) == 2 else "statistic"
    q.aside(
        f"This depends on the data only through the following {which}, which by the factorisation theorem is sufficient for {{}}:",
        variables,
    )
    found = node(Entries, *[node(sp.Tuple, s) for s in statistics]) if len(statistics) != 1 else statistics[0]
    q.items.append(Definition(term("T", q.setting.data, (), found), found, final=True))
    return Answer(tuple(statistics))


def conjugate_prior(q: Question, variables: list[Expr]) -> Answer:
    """The likelihood of an imagined earlier sample, whose size and statistics are the hyperparameters."""
    unit, kernel, statistics = _kernel(q, variables)
    values = _hyperparameters(q, unit, kernel.formula, statistics)
    prior = swap(kernel.formula, values)
    limits = [Relation(swap(r.expr, values), r.sign) for r in kernel.constraints]
    support = (*q.setting.support(variables), *limits)
    q.heading("Conjugate prior")
    opening = "Take the kernel of the likelihood, with {} in place of {}: those of an imagined earlier sample."
    q.aside(opening, list(values.values()), list(values))
    q.assume([Relation(new) for old, new in values.items() if not shape(old) and q.facts.nonnegative(old)], "Take {}.")
    q.know(limits)
    head, t = term(Role.PRIOR, variables, (), prior), variables[0]
    rule = DEFINITION.saying("for {}", limits) if limits else ALGEBRA
    q.items.append(Definition(head, prior, rule, final=True, proportional=True))
    q.say("Multiplying by the likelihood keeps the form:")
    product = mul(prior, kernel.formula)
    chain = q.chain(term(Role.POSTERIOR, variables, q.setting.data, times(kernel.name, head)))
    chain.proportional(variables, log_linear(product, t, q.facts).kernel if len(variables) == 1 else product, BAYES)
    lo, hi, _, unsolved = region(t, support, q.facts, False)
    solved = None if unsolved or len(variables) > 1 else integrate(Problem(prior, t, lo, hi, q.facts))
    if not (isinstance(solved, Solved) and solved.law):
        return Answer(prior, tuple(variables), support, proportional=True)
    q.assume(solved.conditions, "The prior is proper if {}.")
    q.aside(f"The prior is {solved.law.family.spoken} distribution, {{}}.", Law(solved.of or t, (), solved.law))
    return Answer(prior, (t,), support, None if solved.of else solved.law, proportional=True)


def _hyperparameters(q: Question, unit: Unit, kernel: Expr, statistics: list[Expr]) -> dict[Expr, Expr]:
    """A new symbol for the size of the sample, and for each statistic."""
    counted = free(unit.plates.size if unit.plates else unit.data[0].span.hi) & q.facts.integers
    names = [part for part in walk(kernel) if isinstance(part, Name)]
    values = {}
    for old in dict.fromkeys((*[s for s in q.joint.constants if s in counted], *statistics, *names)):
        new = q.setting.fresh(str(old).split("_(")[0] + "_0")
        values[old] = symbol_like(
            new, new.name, shape(old), Domain.POSITIVE if q.facts.is_integer(old) else Domain.REAL
        )
        q.know(new=[values[old]])
    return values


def conjugacy(q: Question, given: Formula | None) -> Answer:
    """Whether the posterior is in the prior's family; if so, how the hyperparameters change."""
    t = q.quantity(given)
    prior, unit = q.joint.variable(t), _only_unit(q)
    if prior is None or len(q.joint.unknowns) > 1:
        raise ModelError(
            "`conjugacy` is about a model with one unknown; for several, look at `gibbs` or the joint posterior"
        )
    state_model(q)
    before = law_of(Factor(ONE, prior.density, prior.constraints, (prior.span,), proper=False), q.facts)
    after: Factor | None = None
    try:
        after = q.run(posterior, [t]).factors[0]
    except Stuck as stuck:
        q.salvage(stuck)
    laws = [law.widened() for law in (before, after and after.law) if law]
    laws = laws if len(laws) == 2 and laws[0].family is laws[1].family else []
    q.heading("Conjugacy")
    worth = _sample_size(q, unit, prior.density, t)
    if not laws and worth is None:
        if natural_form(q, unit, [t]) is None and after is None:
            raise Stuck(say("the posterior, so it is not known whether the prior is conjugate"))
        q.aside(
            "The likelihood brings in a function of {} that the prior's family lacks, so this prior is not conjugate.",
            t,
        )
        return Answer({"conjugate": sp.false})
    result = {"conjugate": sp.true}
    q.aside(
        "The posterior has the form of the prior, so the prior is conjugate."
        + " Its parameters change as follows." * bool(laws)
    )
    for (name, old), (_, new) in zip(*[law.parameters for law in laws]):
        result[name] = unfold(new, Kind.PARAMETER)
        q.aside("The {} goes from {} to {}.", name if len(name) > 1 else f"parameter {name}", old, result[name])
    if worth is not None:
        result["sample_size"] = worth
        q.aside(
            "On the scale of the natural parameter the prior is the likelihood of {} observations.",
            Pair(Name("n_0", worth), "=", worth),
        )
    return Answer(result)


def _sample_size(q: Question, unit: Unit, prior: Expr, t: Expr) -> Expr | None:
    """The n₀ of Diaconis and Ylvisaker: π(θ) dθ ∝ exp(τη - n₀A) dη."""
    found = natural_form(q, unit, [t])
    if found is None or prior.has(sp.Abs, Indicator) or len(found.parameters) != 1 or q.facts.is_integer(t):
        return None
    (eta,), partition = found.parameters.values(), found.partition
    if not unit.plates and (trials := unit.data[0].span.hi).is_Symbol:
        partition = div(partition, trials)
    slope = tidy(diff(eta, t), q.facts)
    on_eta = sub(diff(log_of(prior, q.facts), t), div(diff(slope, t), slope))
    top, bottom = (diff(factor(div(e, slope)), t) for e in (on_eta, diff(partition, t)))
    worth = None if is_zero(bottom) else orient(factor(neg(div(top, bottom))), q.facts)
    return None if worth is None or t in free(worth) or any(s.is_Indexed for s in free(worth)) else worth
