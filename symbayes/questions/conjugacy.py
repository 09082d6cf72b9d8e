"""Exponential families, sufficient statistics and conjugate priors."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    ONE,
    ZERO,
    add,
    depends,
    div,
    exp,
    free,
    mul,
    neg,
    replace,
    sub,
    unfold,
    walk,
)
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Relation
from symbayes.algebra.matrices import Array, shape
from symbayes.algebra.nodes import BINDERS, Expr, Indicator, Name
from symbayes.algebra.polynomial import collect, factor, is_zero
from symbayes.algebra.tidy import log_of, orient, tidy
from symbayes.calculus.eliminate import region
from symbayes.calculus.form import split
from symbayes.calculus.integrate import integrate, recognise
from symbayes.calculus.problem import Problem, Solved
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Beta, Exponential, Gamma, Uniform
from symbayes.errors import ModelError
from symbayes.questions.density import quantity
from symbayes.questions.likelihood import Unit, likelihood, observation, units
from symbayes.questions.posterior import conditionals, kernel_of
from symbayes.questions.statement import state_model
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import plus, term, times
from symbayes.steps.step import Definition, Law, Pair, say


def _only_unit(work: Work) -> Unit:
    found = [unit for unit in units(work, work.joint.variables) if unit.data]
    if len(found) != 1:
        raise ModelError("this question is about the density of one observed variable or sample")
    return found[0]


def natural_form(work: Work, unit: Unit, variables: list[Expr]) -> tuple[Expr, dict[Expr, Expr], Expr] | None:
    """log h(x), each statistic T(x) with its natural parameter, and A, where f = h·exp(Σ ηT - A)."""
    density, constraints = observation(work.copy(), unit)
    if any(depends(r.expr, variables) for r in constraints):
        return None
    data = [v.symbol for v in unit.data]
    found = dict(collect(log_of(density, work.facts), *data))
    pieces = collect(found.pop(ONE, ZERO), *variables)
    base = [pieces.get(ONE, ZERO), *[mul(c, s) for s, c in found.items() if not depends(mul(c, s), variables)]]
    natural = {s: c for s, c in found.items() if depends(mul(c, s), variables)}
    if any(depends(s, variables) for s in natural):
        return None
    for s, c in natural.items():
        constant = collect(c, *variables).get(ONE, ZERO)
        base.append(mul(constant, s))
        natural[s] = tidy(sub(c, constant), work.facts)
    return add(*base), natural, neg(add(*[mul(c, s) for s, c in pieces.items() if s is not ONE]))


def exponential_family(work: Work, variables: list[Expr]) -> Answer:
    state_model(work)
    unit = _only_unit(work)
    if any(depends(r.expr, variables) for v in unit.data for r in v.constraints):
        work.refuse("this is no exponential family: the support of {} moves with the parameter", unit.data[0].symbol)
    if (found := natural_form(work, unit, variables)) is None:
        raise Stuck(say("an exponential-family form of {}", unit.one(work)))
    base, natural, partition = found
    data, marks = [v.symbol for v in unit.data], [None] if len(natural) == 1 else range(1, len(natural) + 1)
    parts = {"h": term("h", data, (), tidy(exp(base), work.facts))}
    for k, (statistic, eta) in zip(marks, natural.items()):
        parts |= {
            f"T{k or ''}": term("T", data, (), statistic, below=k),
            f"eta{k or ''}": term("eta", variables, (), eta, below=k),
        }
    parts["A"] = term("A", variables, (), partition)
    exponent = plus(*[times(parts[f"eta{k or ''}"], parts[f"T{k or ''}"]) for k in marks], times(-ONE, parts["A"]))
    work.heading("Exponential family")
    work.aside("Take the logarithm of the density and sort its terms. With")
    work.items += [Definition(part, part.value) for part in parts.values()]
    work.aside("it has the form")
    work.chain(unit.one(work)).equals(times(parts["h"], sp.exp(exponent, evaluate=False)))
    work.mark_result()
    return Answer({key: part.value for key, part in parts.items()})


def _kernel(work: Work, variables: list[Expr]) -> tuple[Unit, Expr, list[Relation], list[Expr]]:
    """The likelihood's kernel, its constraints, and the statistics through which alone these depend on the data."""
    state_model(work)
    unit = _only_unit(work)
    product, constraints = likelihood(work, unit)
    kernel = kernel_of(product, variables, work)
    data = [v.name for v in unit.data]
    shown = [part for e in (kernel, *[r.expr for r in constraints]) for part in walk(e) if depends(part, data)]
    if any(isinstance(part, BINDERS) and depends(part, variables) for part in shown):
        raise Stuck(say("a statistic that is sufficient and shorter than the sample itself"))
    return (
        unit,
        kernel,
        constraints,
        list(dict.fromkeys(part for part in shown if isinstance(part, Name) or part in data)),
    )


def sufficient_statistics(work: Work, variables: list[Expr]) -> Answer:
    unit, kernel, constraints, statistics = _kernel(work, variables)
    work.heading("Sufficient statistics")
    work.chain(unit.whole(work)).proportional(
        variables, kernel, say("for {}", constraints) if constraints else "drop the constant factors"
    )
    work.mark_result()
    work.aside(
        "This depends on the data only through {}: by the factorisation theorem, that is sufficient for {}.",
        statistics,
        variables,
    )
    return Answer(tuple(statistics))


def conjugate_prior(work: Work, variables: list[Expr]) -> Answer:
    """The likelihood of an imagined earlier sample, whose size and statistics are the hyperparameters."""
    unit, kernel, constraints, statistics = _kernel(work, variables)
    sizes = [
        s
        for s in work.joint.constants
        if s in work.facts.integers
        and (unit.plate and s in free(unit.plate.hi) or s in free(unit.data[0].span.hi) and not unit.plate)
    ]
    others = [
        name
        for name in dict.fromkeys(part for part in walk(kernel) if isinstance(part, Name))
        if name not in statistics
    ]
    values = {}
    for old in (*sizes, *statistics, *others):
        label = old.label if isinstance(old, Name) else old.name
        values[old] = work.fresh([label.split("_(")[0] + "_0"])
        if size := shape(old):
            values[old] = Array(values[old].name, size, "positive" if work.facts.is_integer(old) else "real")
        work.extra.append(values[old])
    signs = [Relation(new) for old, new in values.items() if not shape(old) and work.facts.nonnegative(old)]
    prior, limits = replace(kernel, values), [Relation(replace(r.expr, values), r.sign) for r in constraints]
    domain = [
        r
        for r in work.facts.relations
        if depends(r.expr, variables) and not depends(r.expr, work.data) and not any(s.is_Indexed for s in free(r.expr))
    ]
    work.heading("Conjugate prior")
    work.aside(
        "Take the kernel of the likelihood, with {} in place of {}: those of an imagined earlier sample.",
        list(values.values()),
        list(values),
    )
    work.assume(signs, "Take {}.")
    work.facts = work.facts.given(limits)
    head = term("prior", variables, (), prior)
    work.items.append(
        Definition(head, prior, say("for {}", limits) if limits else say(""), final=True, proportional=True)
    )
    work.say("Multiplying by the likelihood keeps the form:")
    posterior = term("posterior", variables, work.data, times(unit.whole(work), head))
    product = mul(prior, kernel)
    work.chain(posterior).proportional(
        variables, split(product, variables[0], work.facts).kernel if len(variables) == 1 else product, "Bayes' rule"
    )
    law = None
    if len(variables) == 1:
        lo, hi, _, unsolved = region(variables[0], [*domain, *limits], work.facts, False)
        solved = None if unsolved else integrate(Problem(prior, variables[0], lo, hi, work.facts))
        if isinstance(solved, Solved) and solved.law:
            work.assume(solved.conditions, "The prior is proper if {}.")
            work.aside(
                f"The prior is {solved.law.family.spoken} distribution, {{}}.",
                Law(solved.of or variables[0], (), solved.law),
            )
            law = None if solved.of else solved.law
    return Answer(prior, tuple(variables), (*domain, *limits), law, proportional=True)


def conjugacy(work: Work, given: Any) -> Answer:
    """Whether the posterior is in the prior's family; if so, how the hyperparameters change."""
    t = quantity(work, given)
    prior, unit = work.joint.variable(t), _only_unit(work)
    if prior is None or len(work.joint.unknowns) > 1:
        raise ModelError(
            "`conjugacy` is about a model with one unknown; for several, look at `gibbs` or the joint posterior"
        )
    state_model(work)
    before = recognise(Problem(prior.density, t, prior.span.lo, prior.span.hi, work.facts, prior.span.discrete))
    try:
        after = conditionals(work, [t])[0]
    except Stuck:
        after = None
    pair = _in_one_family(before, after.law if after else None)
    work.heading("Conjugacy")
    worth = _sample_size(work, unit, prior.density, t)
    if pair is None and worth is None:
        if natural_form(work, unit, [t]) is None and after is None:
            raise Stuck(say("the posterior, so it is not known whether the prior is conjugate"))
        work.aside(
            "The likelihood brings in a function of {} that the prior's family lacks, so this prior is not conjugate.",
            t,
        )
        return Answer({"conjugate": sp.false})
    result = {"conjugate": sp.true}
    work.aside(
        "The posterior has the form of the prior, so the prior is conjugate."
        + (" Its parameters change as follows." if pair else "")
    )
    for (name, old), (_, new) in zip(*[law.parameters for law in pair]) if pair else ():
        result[name] = unfold(new, ("parameter",))
        work.aside("The {} goes from {} to {}.", name if len(name) > 1 else f"parameter {name}", old, result[name])
    if worth is not None:
        result["sample_size"] = worth
        work.aside(
            "On the scale of the natural parameter the prior is the likelihood of {} observations.",
            Pair(Name("n_0", worth), "=", worth),
        )
    return Answer(result)


def _in_one_family(before: Any, after: Any) -> tuple[Any, Any] | None:
    """The flat prior on 0..1 is a Beta, and an exponential is a gamma."""

    def widened(law: Any) -> Any:
        if law.family is Uniform and (law["a"], law["b"]) == (ZERO, ONE):
            return Beta(ONE, ONE)
        return Gamma(ONE, rate=law["rate"]) if law.family is Exponential else law

    if before is None or after is None:
        return None
    return (widened(before), widened(after)) if widened(before).family is widened(after).family else None


def _sample_size(work: Work, unit: Unit, prior: Expr, t: Expr) -> Expr | None:
    """The n₀ of Diaconis and Ylvisaker: π(θ) dθ ∝ exp(τη - n₀A) dη."""
    found = natural_form(work, unit, [t])
    if found is None or prior.has(sp.Abs, Indicator) or len(found[1]) != 1 or work.facts.is_integer(t):
        return None
    (eta,), partition = found[1].values(), found[2]
    if not unit.plate and (trials := unit.data[0].span.hi).is_Symbol:
        partition = div(partition, trials)
    slope = tidy(diff(eta, t), work.facts)
    on_eta = sub(diff(log_of(prior, work.facts), t), div(diff(slope, t), slope))
    top, bottom = (diff(factor(div(e, slope)), t) for e in (on_eta, diff(partition, t)))
    worth = None if is_zero(bottom) else orient(factor(neg(div(top, bottom))), work.facts)
    return None if worth is None or t in free(worth) or any(s.is_Indexed for s in free(worth)) else worth
