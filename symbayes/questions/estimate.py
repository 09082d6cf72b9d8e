"""Maximum likelihood and maximum a posteriori estimates."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, log, neg, sub
from symbayes.algebra.constants import ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Domain, Ones, domain, rows, shape
from symbayes.algebra.nodes import Cases, Expr, Kind, Name, Squared, Stretch
from symbayes.algebra.polynomial import expand, together
from symbayes.algebra.relations import NULL, Relation, between
from symbayes.algebra.substitute import subs, swap, unfold
from symbayes.algebra.tidy import shortest, sign_inside, tidy
from symbayes.algebra.trees import depends, factors, free, names, node, size, walk
from symbayes.calculus.eliminate import region
from symbayes.calculus.log_linear import pieces
from symbayes.calculus.maximise import Peak, Place, maximise
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Distribution
from symbayes.distributions.vector import MultivariateNormal
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.numeric.existence import has_maximum
from symbayes.numeric.optimise import ArgMax
from symbayes.probability.draft import SHORT_RESULT, Draft, Stuck, operation, refuse
from symbayes.probability.measure import Measure
from symbayes.probability.roots import in_a_matrix, in_a_vector, on_a_simplex, solving
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question, densities_only, scalars_only
from symbayes.questions.objective import Objective, log_likelihood, log_likelihood_as_written, log_posterior
from symbayes.questions.statement import state_model
from symbayes.steps.display import Term, at, term
from symbayes.steps.rules import SIMPLIFY, inserting
from symbayes.steps.step import Aside, Maximum, Pair, Span, Step, say


def estimate(q: Question, variables: list[Expr], prior: bool = False) -> Answer:
    whole = tuple(map(q.facts.is_integer, variables))
    _, found = maximised(q, variables, prior, lambda search: Answer(search, whole=whole))
    return Answer(tuple(found.values()) if len(found) > 1 else found[variables[0]], whole=whole)


def map_variables(q: Question, given: Sequence[Formula]) -> list[Expr]:
    unknowns = q.need_unknowns()
    variables = list(map(q.read, given)) or unknowns
    for t, g in zip(variables, given):
        if t not in unknowns or variables.count(t) > 1:
            raise ModelError(f"`{g}` is not one of the unknowns, {', '.join(map(str, unknowns))}, each named once")
    densities_only(q.joint, *variables)
    if any(t.is_Indexed for t in variables):
        raise ModelError("a MAP estimate is of unknowns without an index; name those, or ask for a posterior")
    return variables


def maximised(
    q: Question, variables: list[Expr], prior: bool, answer: Callable[[ArgMax], Answer | None], interior: bool = False
) -> tuple[Objective, dict[Expr, Name]]:
    """The log posterior, or with no `prior` the log-likelihood, and where it is largest.

    `answer` defines the question in terms of a numerical search for that place.
    """

    def defined(objective: Objective) -> Answer | None:
        return answer(search) if (search := objective.search(q.facts)) else None

    def by_posterior(joint: Measure) -> Answer | None:
        head = term("g", variables, (), log(joint.density(variables, normalise=False)))
        return defined(Objective(head, head, variables, q.support_of(variables)))

    state_model(q)
    if prior:
        q.define_by(variables, by_posterior)
    else:
        q.define(None if q.joint.irregular else defined(log_likelihood_as_written(q.setting, variables)))
        q.change(stated=tuple(r for r in q.setting.stated if not depends(r.expr, variables)))
    objective = q.run(log_posterior if prior else log_likelihood, variables)
    q.define(defined(objective))
    return objective, q.run(maximum, objective, interior, "_MAP" * prior)


@operation
def maximum(draft: Draft, objective: Objective, interior: bool, below: str) -> dict[Expr, Name]:
    """The maximiser, whose names get the subscript `below`."""
    variables, left = objective.variables, objective.constraints
    for t in (t for t in variables if not shape(t)):
        left = region(t, left, draft.facts, draft.facts.is_integer(t)).rest
    draft.observe((Relation(r.expr, r.sign | NULL) for r in left if not depends(r.expr, variables)), aloud=False)
    ordered, short = sorted(variables, key=partial(_lateness, draft.setting, objective)), partial(_short, below=below)
    peaks = maximise(
        objective.formula, ordered, objective.constraints, draft.facts, short, interior, objective.head.label.head
    )
    _require_maximum(draft.setting, objective, peaks, interior)
    draft.heading("Maximum")
    fixed, found = dict[Expr, Expr](), dict[Expr, Name]()
    for k, peak in enumerate(peaks):
        later = [p.t for p in peaks[k + 1 :]] or [t for t in variables if t not in fixed and t != peak.t]
        _narrate(draft, _profile(draft, objective, peak, fixed, later), peak, later, below)
        fixed[peak.t] = peak.estimate if depends(peak.estimate, variables) else short(peak.t, peak.estimate)
    for peak in reversed(peaks):
        value = subs(peak.estimate, found)
        found[peak.t] = _hat(peak.t, opened if size(opened := unfold(value, Kind.SUM)) < SHORT_RESULT else value, below)
    pairs, head = tuple((t, found[t]) for t in variables), objective.head
    draft.say("Hence" if len(pairs) == 1 else "Together,")
    draft.items.append(Maximum(head, head, final=True, estimates=pairs, constraints=tuple(objective.constraints)))
    return dict(pairs)


def _hat(t: Expr, value: Expr, below: str) -> Name:
    return Name(f"{t.root}_hat{below}^2" if isinstance(t, Squared) else f"{t}_hat{below}", value, Kind.ESTIMATE)


def _short(t: Expr, value: Expr, below: str) -> Expr:
    return value if size(value) == 1 else _hat(t, value, below)


def _lateness(setting: Setting, objective: Objective, t: Expr) -> int:
    """Parameters that the data bound go first, then locations, then scales."""
    own = [r for r in objective.constraints if t in free(r.expr)]
    is_location = domain(t) is Domain.REAL if shape(t) else not own
    return 0 if any(depends(r.expr, setting.data) for r in own) else 1 if is_location else 2


def _require_maximum(setting: Setting, objective: Objective, peaks: list[Peak], interior: bool) -> None:
    last, the, places = peaks[-1], f"the {objective.what}", {peak.place: peak for peak in reversed(peaks)}
    if last.missing:
        if setting.check and (search := objective.search(setting.facts)) and has_maximum(search, setting.space):
            raise Stuck(say("the maximum"))  # the numbers contradict the reason, so nothing is claimed
        refuse(the + " has no maximum: {}", last.missing)
    if interior and (peak := places.get(Place.END)):
        reason = " is largest at the end {} of the range, so it has no expansion about an interior maximum"
        refuse(the + reason, Pair(peak.t, "=", peak.estimate))
    if interior and Place.FLAT in places:
        refuse(the + " is flat at its top, so it has no expansion about a single maximum")
    if last.place is Place.FLAT and any(depends(p.estimate, [last.t]) for p in peaks[:-1]):
        refuse(the + " has no single maximum: the data cannot tell {} apart", list(objective.variables))
    if interior and Place.INTEGER in places:
        refuse("an integer parameter has no derivative")


def _profile(draft: Draft, objective: Objective, peak: Peak, fixed: dict[Expr, Expr], later: list[Expr]) -> Objective:
    """The objective with the earlier variables at their best."""
    if not fixed:
        return objective
    head, left = objective.head, [peak.t, *later]
    if any(depends(e, left) for e in fixed.values()):
        draft.say("Insert this, and maximise what is left" + (":" if head.label.head == "ell" else "."))
        head = head.denoting(at(head, fixed), args=tuple(left), below="p")
        if head.label.head == "ell":  # a log posterior is known only up to its constant
            draft.chain(head).equals(peak.objective)
        return Objective(head, peak.objective, left)
    draft.aside("Now hold {} there.", list(fixed))
    head = head.denoting(at(head, fixed), args=tuple(fixed.get(s, s) for s in objective.variables))
    return Objective(head, peak.objective, objective.variables)


def _narrate(draft: Draft, objective: Objective, peak: Peak, later: list[Expr], below: str) -> None:
    t = peak.t
    draft.assume(peak.conditions, "Suppose that {}.")
    if peak.score is not None and peak.place is not Place.FLAT:
        draft.say(
            "Differentiate" + " in {}" * (len(objective.variables) > 1) + ":", *[t] * (len(objective.variables) > 1)
        )
        chain = draft.chain(objective.derivative(t)).equals(sign_inside(peak.score, draft.facts))
        if size(peak.score) > 20 and 2 * size(short := shortest(expand(peak.score), draft.facts)) < size(peak.score):
            chain.equals(sign_inside(short, draft.facts), SIMPLIFY)
            peak = replace(peak, score=short)
    if peak.estimate is None:
        equation = Pair(peak.score, "=", ZERO)
        raise Stuck(say("the maximum in {}", t) if peak.score is None else say("the solution of {}", equation))
    if peak.law:
        _of_array(draft, objective.head, peak, peak.law)
    elif peak.score is not None and peak.place is Place.ROOT:
        _at_root(draft, objective, peak, peak.score)
    else:
        draft.items.append(Aside(peak.reason))
    if later and depends(peak.estimate, later):
        draft.aside("So, for given {}, the maximum is at {}.", later, Pair(t, "=", peak.estimate))
    elif later:
        name = _hat(t, peak.estimate, below)
        draft.aside("So {}, whatever {} may be.", Pair(name, "=", name.value), later)


def _at_root(draft: Draft, objective: Objective, peak: Peak, score: Expr) -> None:
    t, reason = peak.t, peak.reason
    inside = draft.facts.given(between(peak.lo, t, peak.hi))
    if inside.nonnegative(neg(curvature := diff(score, t))):
        draft.chain(objective.derivative(t, t)).equals(curvature)
        sign = "negative" if inside.positive(neg(curvature)) else "never positive"
        reason = say(f"The second derivative is {sign}, so the root of the first is the global maximum.")
    draft.items.append(Aside(reason))
    if lines := solving(score, Span(t, peak.lo, peak.hi, False), peak.estimate, inside):
        draft.say("Setting {} gives", Pair(objective.derivative(t), "=", ZERO))
        draft.items += lines


def _of_array(draft: Draft, head: Term, peak: Peak, law: Distribution) -> None:
    t = peak.t
    if law.family is MultivariateNormal:
        in_a_vector(draft, head, peak.objective, t, peak.estimate)
    elif domain(t) is Domain.DEFINITE:
        in_a_matrix(draft, head, peak.objective, t, peak.estimate)
    elif domain(t) is Domain.SIMPLEX:
        on_a_simplex(draft, head, t, sub(law["alpha"], node(Ones, rows(t))))
    else:
        draft.items.append(Aside(peak.reason))


def at_the_top(formula: Expr, estimates: Mapping[Expr, Name], facts: Facts) -> Expr:
    """Term by term, since a term such as S/σ² cancels at the estimate."""
    if any(unfold(name).has(Stretch, Cases) for name in estimates.values()):
        raise Stuck(say("the largest likelihood, whose place has cases"))
    values = {t: unfold(name, Kind.ESTIMATE) for t, name in estimates.items()}
    logs, others = ([e for e in pieces(formula, *values) if e.has(sp.log) == logged] for logged in (True, False))
    logs = [
        swap(e := subs(part, values), {f: log(together(f.args[0])) for f in walk(e) if type(f) is sp.log})
        for part in logs
    ]
    return add(
        *[tidy(e, facts) if any(free(f) for f in factors(e) if f.has(sp.log)) else e for e in logs],
        tidy(subs(add(*others), values), facts),
    )


def of_functions(q: Question, variables: list[Expr], given: Sequence[Formula]) -> Answer:
    """The estimate of a function is that function of the estimate."""
    scalars_only(*variables)
    functions, places = list(map(q.read, given)), {t: sp.Dummy(f"{t}_hat") for t in variables}

    def shaped(values: list[Expr]) -> Expr | tuple[Expr, ...]:
        return tuple(values) if len(values) > 1 else values[0]

    _, best = maximised(
        q,
        variables,
        False,
        lambda search: Answer(shaped([subs(g, places) for g in functions]), at=(search, tuple(places.values()))),
    )
    if any(unfold(name).has(Stretch) for name in best.values()):
        refuse("the likelihood is flat at its top, so a function of the parameters has no single estimate")
    q.heading("Invariance")
    q.aside("The estimate of a function of the parameters is that function of their estimates.")
    found = []
    for g in functions:
        inserted = subs(g, dict(best))
        found.append(value := tidy(unfold(inserted, Kind.ESTIMATE), q.facts))
        q.items.append(
            Step(
                inserted, value, inserting(dict.fromkeys(e for e in names(inserted) if e in best.values())), final=True
            )
        )
    return Answer(shaped(found))
