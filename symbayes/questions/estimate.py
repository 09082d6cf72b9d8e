"""Maximum likelihood and maximum a posteriori estimates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    HALF,
    ZERO,
    add,
    bind,
    depends,
    free,
    log,
    mul,
    neg,
    separate,
    size,
    sub,
    subs,
    unfold,
)
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import NULL, Facts, Relation, between
from symbayes.algebra.matrices import quad, shape
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.tidy import gather_logs, log_of
from symbayes.calculus.eliminate import region
from symbayes.calculus.form import pieces
from symbayes.calculus.maximise import Peak, maximise
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import stem
from symbayes.numeric.check import check
from symbayes.numeric.existence import has_maximum
from symbayes.numeric.optimise import ArgMax
from symbayes.questions.bayes import Meaning, parts, together
from symbayes.questions.expectation import define
from symbayes.questions.likelihood import can_occur, observation, sample_of, state_identities, support, units
from symbayes.questions.posterior import conditionals
from symbayes.questions.statement import state_model
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import Term, at, plus, slope, term, times
from symbayes.steps.step import Maximum, Pair, say


def without_priors(
    joint: Joint, given: Sequence[Any], title: str, check: bool, ranges: bool = False
) -> tuple[Work, list[Expr]]:
    """The model of the data alone, and the parameters asked about. With `ranges` they keep their priors' supports."""
    symbols, source = joint.symbols.copy(), joint.source
    written = {stem(d.symbol): d.symbol for d in source.declared}
    kept = [v for v in joint.variables if v in joint.data or v.plate]
    roots = {root.args[0]: s for s, root in joint.roots.items()}
    used = [
        roots.get(s, s)
        for s in (*joint.constants, *[v.symbol for v in joint.unknowns])
        if s.is_Symbol and any(s in free(v.density) | free(v.span.lo) | free(v.span.hi) for v in kept)
    ]
    by_name = {s.name: s for s in used}
    asked = [source.expression(g, symbols) for g in given] or [e for s, e in written.items() if s.name in by_name]
    choices = ", ".join(map(str, used)) or "none"
    if not asked:
        raise ModelError(f"say which parameters are unknown; the data depend on {choices}")
    for e, g in zip(asked, given or asked):
        if getattr(stem(e), "name", "") not in by_name or e.is_Indexed or (e.is_Pow and e.args[1] != 2):
            raise ModelError(f"the density of the data does not depend on a parameter `{g}`; choose from {choices}")
    if len({stem(e) for e in asked}) < len(asked):
        raise ModelError("a parameter is named twice in the question")
    back = {square: sp.Pow(s, 2) for square, s in roots.items()}
    assumed = [r.map(back) for v in joint.unknowns if ranges and not v.plate for r in v.constraints]
    assumed += [Relation(stem(e)) for e in written.values() if e.is_Pow]
    plain = Joint(
        source,
        [roots.get(v.name, v.name) for v in kept],
        [stem(e) for e in asked if e.is_Pow],
        [roots.get(v.name, v.name) for v in joint.data],
        assumed,
    )
    work = Work(plain, title, check)
    parameters = [plain.lower(e) for e in asked]
    work.unknowns |= frozenset(parameters)
    return work, parameters


@dataclass
class Objective:
    """A function to maximise: its name, its formula, and the constraints on its variables."""

    head: Term
    formula: Expr
    variables: list[Expr]
    constraints: list[Relation]
    what: str

    def derivative(self, *variables: Expr) -> Expr:
        """ℓ′ and ℓ″ for one variable, partial derivatives for several."""
        if len(self.variables) > 1:
            return slope(self.head, *variables)
        return Term(self.head.label._replace(primes=len(variables)), slope(self.head, *variables), "term")


def log_likelihood(work: Work, variables: list[Expr]) -> Objective:
    found = [unit for unit in units(work, work.joint.variables) if unit.data]
    head = term("ell", variables, (), log(times(*[unit.whole(work) for unit in found])))
    domain = [r for r in work.facts.relations if depends(r.expr, variables) and not depends(r.expr, work.data)]
    domain = [
        sample_of(work, plate).for_all(r)
        if (plate := next((p for p in work.joint.ranges.values() if p.i in free(r.expr)), None))
        else r
        for r in domain
    ]
    work.stated = [r for r in work.stated if not depends(r.expr, variables)]
    _define(work, head, variables, domain)
    shown, reduced, constraints, samples = [], [], [], []
    for unit in found:
        density, own = observation(work, unit)
        work.observe([] if unit.latent else can_occur(work, density), aloud=False)
        one = gather_logs(log_of(density, work.facts))
        constraints += support(work, unit, own)
        samples += [sample_of(work, unit.plate)] if unit.plate else []
        shown.append(bind(sp.Sum, one, *unit.plate) if unit.plate else one)
        reduced.append(samples[-1].total(one) if unit.plate else one)
    work.heading("Log-likelihood")
    for sample in samples:
        state_identities(work, sample)
    if constraints:
        work.aside("The likelihood is 0 unless {}. There,", constraints)
    chain = work.chain(head).equals(plus(*shown), "independence" if samples or len(found) > 1 else "take logarithms")
    chain.equals(add(*reduced), "collect the terms")
    later = [r for r in work.conditions if depends(r.expr, variables) and not depends(r.expr, work.data)]
    work.conditions = [r for r in work.conditions if r not in later]  # where the density is proper
    return Objective(head, add(*reduced), variables, [*domain, *later, *constraints], "likelihood")


def _define(work: Work, objective: Expr, variables: list[Expr], constraints: list[Relation]) -> None:
    if not any(map(shape, variables)):
        search = ArgMax(objective, tuple(variables), tuple(constraints), work.facts)
        work.numerically = Answer(search, numerical=True, whole=tuple(map(work.facts.is_integer, variables)))


def log_posterior(work: Work, variables: list[Expr]) -> Objective:
    """The logarithm of the posterior density, up to a constant."""
    found = [part for part in parts(work, variables) if any(v.symbol in variables for v in part.unknowns)]
    meaning = together([part.meaning() for part in found])
    if not any(map(shape, variables)):
        ranges = [r for v in work.joint.unknowns if v.symbol in variables for r in v.constraints]
        ranges = [r for r in ranges if not depends(r.expr, work.unknowns - {*variables})]
        define(work, variables, partial(_mode, tuple(variables), tuple(ranges), work.facts))
    if len(meaning.spans) > len(variables):
        marginals = conditionals(work, variables)
        factors, constraints = [c.density for c in marginals], [r for c in marginals for r in c.constraints]
        density = times(*[c.head for c in marginals])
    else:
        pairs = [part.factors() for part in found]
        factors, constraints, density = (
            [f for fs, _ in pairs for f in fs],
            [r for _, rs in pairs for r in rs],
            meaning.density,
        )
    head = term("g", variables, (), log(density))
    formula = add(*[log_of(f, work.facts) for f in factors])
    found_pieces = pieces(formula, *variables)
    varying = gathered([piece for piece in found_pieces if depends(piece, variables)], variables)
    constant = add(*[piece for piece in found_pieces if not depends(piece, variables)])
    constant = Name("C", constant, "estimate") if size(constant) > 1 else constant
    work.heading("Log-posterior")
    work.say(
        "Maximise the logarithm of the posterior density, up to a constant"
        + ("; {} is free of {}." if isinstance(constant, Name) else "."),
        *([constant, variables] if isinstance(constant, Name) else []),
    )
    work.chain(head).equals(log(density), "Bayes' rule").equals(plus(varying, constant), "take logarithms")
    return Objective(head, varying, variables, constraints, "posterior density")


def _mode(variables: tuple[Expr, ...], ranges: tuple[Relation, ...], facts: Facts, meaning: Meaning) -> Answer:
    objective = log(meaning.posterior(variables, normalise=False))
    return Answer(ArgMax(objective, variables, ranges, facts), whole=tuple(map(facts.is_integer, variables)))


def gathered(parts: list[Expr], variables: list[Expr]) -> Expr:
    found: dict[Expr, list[Expr]] = {}
    for piece in parts:
        c, statistic = separate(piece, variables)
        found.setdefault(statistic, []).append(c)
    return add(*[mul(add(*cs), statistic) for statistic, cs in found.items()])


def hat(t: Expr, value: Expr, below: str = "") -> Name:
    stem, _, square = t.name.partition("^")
    return Name(f"{stem}_hat{below}" + f"^{square}" * bool(square), value, "estimate")


def _short(t: Expr, value: Expr, below: str) -> Expr:
    return value if size(value) == 1 else hat(t, value, below)


def _lateness(work: Work, t: Expr, constraints: list[Relation]) -> int:
    """Parameters that the data bound go first, then locations, then scales."""
    own = [r for r in constraints if t in free(r.expr)]
    return (
        0
        if any(depends(r.expr, work.data) for r in own)
        else 1
        if shape(t) and t.domain == "real" or not (own or shape(t))
        else 2
    )


def estimates(work: Work, objective: Objective, interior: bool = False, below: str = "") -> dict[Expr, Name]:
    """The maximiser, with the steps that find it."""
    variables, head, facts = objective.variables, objective.head, work.facts
    _define(work, head, variables, objective.constraints)
    work.simpler = lambda: None
    left = objective.constraints
    for t in (t for t in variables if not shape(t)):
        left = list(region(t, left, facts, facts.is_integer(t)).rest)
    work.observe(Relation(r.expr, r.sign | NULL) for r in left if not depends(r.expr, variables))
    facts = work.facts
    ordered = sorted(variables, key=lambda t: _lateness(work, t, objective.constraints))
    peaks = maximise(
        objective.formula,
        ordered,
        objective.constraints,
        facts,
        lambda t, e: _short(t, e, below),
        interior,
        head.label.head,
    )
    if peaks[-1].missing and work.check and work.numerically and has_maximum(work.numerically.formula, work.space()):
        raise Stuck(say("the maximum"))  # the numbers contradict the reason, so nothing is claimed
    if peaks[-1].missing:
        work.refuse(f"the {objective.what} has no maximum: {{}}", peaks[-1].missing)
    if interior and any(peak.kind == "end" for peak in peaks):
        peak = next(peak for peak in peaks if peak.kind == "end")
        work.refuse(
            f"the {objective.what} is largest at the end {{}} of the range, so it has no expansion about an interior maximum",
            Pair(peak.t, "=", peak.estimate),
        )
    if interior and any(peak.kind == "flat" for peak in peaks):
        work.refuse(f"the {objective.what} is flat at its top, so it has no expansion about a single maximum")
    if peaks[-1].kind == "flat" and len(peaks) > 1 and any(depends(p.estimate, [peaks[-1].t]) for p in peaks[:-1]):
        work.refuse(f"the {objective.what} has no single maximum: the data cannot tell {{}} apart", variables)
    if interior and any(peak.kind == "integer" for peak in peaks):
        work.refuse("an integer parameter has no derivative")
    work.heading("Maximum")
    fixed: dict[Expr, Expr] = {}
    for k, peak in enumerate(peaks):
        _narrate(
            work,
            objective,
            peak,
            fixed,
            [p.t for p in peaks[k + 1 :]] or [t for t in variables if t not in fixed and t != peak.t],
            below,
        )
        fixed[peak.t] = peak.estimate if depends(peak.estimate, variables) else _short(peak.t, peak.estimate, below)
    found: dict[Expr, Name] = {}
    for peak in reversed(peaks):
        value = subs(peak.estimate, found)
        opened = unfold(value, ("sum",))
        found[peak.t] = hat(peak.t, opened if size(opened) < 26 else value, below)
    pairs = tuple((t, found[t]) for t in variables)
    work.items.append(Maximum(head, head, final=True, estimates=pairs, constraints=tuple(objective.constraints)))
    return dict(pairs)


def _narrate(
    work: Work, objective: Objective, peak: Peak, fixed: dict[Expr, Expr], later: list[Expr], below: str
) -> None:
    t, head = peak.t, objective.head
    if fixed and any(depends(e, [t, *later]) for e in fixed.values()):
        work.say("Insert this, and go on with what is left.")
        for s in fixed:
            head = at(head, {s: fixed[s]})
        head = term("ell" if objective.what == "likelihood" else "g", [t, *later], (), head, below="p")
        objective = Objective(head, peak.objective, [t, *later], [], "")
        if head.label.head == "ell":
            work.chain(head).equals(peak.objective)
    elif fixed:
        work.say("Now take {}, with {}.", t, [Pair(s, "=", e) for s, e in fixed.items()])
        head = at(head, fixed)
        objective = Objective(
            term(objective.head.label.head, [fixed.get(s, s) for s in objective.variables], (), head),
            peak.objective,
            objective.variables,
            [],
            "",
        )
    work.assume(list(peak.conditions), "Suppose that {}.")
    reason = peak.reason
    if peak.completed:
        name = hat(t, peak.completed[1], below)
        work.aside("Put {}, and complete the square.", Pair(name, "=", name.value))
        work.chain(peak.objective).equals(
            plus(subs(peak.objective, {t: name}), mul(-HALF, quad(sub(t, name), peak.completed[0])))
        )
    if peak.score is not None and peak.kind != "flat":
        work.chain(objective.derivative(t)).equals(peak.score, "differentiate")
        if peak.kind == "root" and peak.estimate is not None:
            curvature = diff(peak.score, t)
            if work.facts.given(between(peak.lo, t, peak.hi)).nonnegative(neg(curvature)):
                work.chain(objective.derivative(t, t)).equals(curvature, "differentiate again")
                reason = say(
                    "The second derivative is nowhere positive, so the root of the first is the global maximum."
                )
    if peak.estimate is None:
        raise Stuck(
            say("the solution of {}", Pair(peak.score, "=", ZERO))
            if peak.score is not None
            else say("the maximum in {}", t)
        )
    work.aside(reason)
    if later:
        work.aside(
            "So, for given {}, the best {} is {}.",
            later,
            t,
            peak.estimate
            if depends(peak.estimate, later) or size(peak.estimate) == 1
            else Pair(hat(t, peak.estimate, below), "=", peak.estimate),
        )


def _answer(work: Work, found: dict[Expr, Name]) -> Answer:
    formula = tuple(found.values()) if len(found) > 1 else next(iter(found.values()))
    return Answer(formula, whole=tuple(map(work.facts.is_integer, found)))


def mle(work: Work, variables: list[Expr]) -> Answer:
    state_model(work)
    return _answer(work, estimates(work, log_likelihood(work, variables)))


def map_variables(work: Work, given: Sequence[Any]) -> list[Expr]:
    work.need_unknowns()
    unknowns = [v.symbol for v in work.joint.unknowns]
    variables = [work.take(g) for g in given] or unknowns
    for t, g in zip(variables, given):
        if t not in unknowns or variables.count(t) > 1:
            raise ModelError(f"`{g}` is not one of the unknowns, {', '.join(map(str, unknowns))}, each named once")
    if any(t.is_Indexed for t in variables):
        raise ModelError("a MAP estimate is of unknowns without an index; name those, or ask for a posterior")
    return variables


def map_estimate(work: Work, *given: Any) -> Answer:
    variables = map_variables(work, given)
    state_model(work)
    return _answer(work, estimates(work, log_posterior(work, variables), below="_MAP"))


def is_global(ranged: Derivation, whole: Derivation) -> bool:
    """Whether the maxima found within the priors' ranges are those over the likelihood's whole range too."""
    search = whole.answer.at[0] if whole.answer.at else whole.answer.formula
    if not isinstance(search, ArgMax):
        return True
    steps = [replace(step, constraints=search.constraints) for step in ranged.steps if isinstance(step, Maximum)]
    return all(check(steps, ranged.setting.space))
