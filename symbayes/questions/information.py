"""Fisher information."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import sympy as sp

from symbayes.algebra.build import add, log, mul, neg
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.gradients import gradient, jacobian
from symbayes.algebra.matrices import Blocks, Domain, Gradient, Hessian, columns, domain, shape, transpose
from symbayes.algebra.nodes import Expr, Indicator, Kind
from symbayes.algebra.relations import NONNEGATIVE, Relation
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import gather_logs, log_of, sign_inside
from symbayes.algebra.trees import depends, free, free_in, node, walk
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.probability.densities import sample_of, sampling, sampling_as_written
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.expect import by_linearity, linear_terms
from symbayes.probability.measure import Measure
from symbayes.probability.moments import Moments, quoted_means
from symbayes.probability.parts import observations
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.objective import Objective
from symbayes.questions.statement import state_model
from symbayes.steps.display import Term, grid, plus, slope, term, times
from symbayes.steps.rules import DIFFERENTIATE, DIFFERENTIATE_AGAIN
from symbayes.steps.step import Aside, Definition, Rule, say

Pairs = dict[tuple[Expr, Expr], Expr]  # the upper half of a symmetric matrix
Matrix = list[list[Expr]]
INFINITE_INFORMATION = "the information is infinite"


def as_grid(rows: Matrix) -> Expr:
    return grid(rows) if len(rows) > 1 else rows[0][0]


def symmetric(variables: Sequence[Expr], entries: Pairs) -> Matrix:
    return [[entries[s, t] if (s, t) in entries else entries[t, s] for t in variables] for s in variables]


def _covariances(setting: Setting, variables: list[Expr]) -> dict[int, Pairs]:
    """Of the score, straight from the model, for each kind of observation that depends on the variables."""
    data, found = sampling_as_written(setting), {}
    for k, unit in enumerate(observations(setting.joint)):
        if depends(one := unit.one(setting), variables):
            pairs = combinations_with_replacement(variables, 2)
            found[k] = {(s, t): data.average(times(slope(log(one), s), slope(log(one), t))) for s, t in pairs}
    return found


def information_as_written(setting: Setting, variables: list[Expr]) -> Matrix:
    each, found = _covariances(setting, variables), observations(setting.joint)
    pairs = combinations_with_replacement(variables, 2)
    return symmetric(
        variables, {pair: plus(*[found[k].plates.bind(sp.Sum, each[k][pair]) for k in each]) for pair in pairs}
    )


def _require_regular(draft: Draft, variables: list[Expr]) -> list[Aside]:
    """The parameters are inside their range, and the support does not move with them."""
    for v in draft.joint.variables:
        if moving := [t for t in variables if t in free_in((v.span.lo, v.span.hi))]:
            refuse("the Fisher information does not exist: the support of {} moves with {}", v.symbol, moving[0])
    for t in variables:
        if shape(t):
            raise ModelError(f"`{t}` is a vector or a matrix; for one, there are `mle`, `map` and `fisher`")
        if draft.facts.is_integer(t):
            refuse("the Fisher information does not exist: {} is an integer, so there is no derivative in it", t)
    closed = [r for r in draft.setting.range_of(variables) if r.sign == NONNEGATIVE]
    strict = [Relation(r.expr) for r in dict.fromkeys(closed) if not draft.facts.positive(r.expr)]
    draft.require(strict)
    return [Aside(say("Take {}.", strict))] * bool(strict)


@operation
def information(draft: Draft, variables: list[Expr]) -> tuple[Term, Matrix]:
    """The information in all the data, and its name."""
    inside = _require_regular(draft, variables)
    each, every = _covariances(draft.setting, variables), observations(draft.joint)
    data, several = draft.run(sampling), len(each) > 1
    draft.heading("Fisher information")
    draft.items += inside
    plates = every[next(iter(each))].plates
    whole = as_grid(information_as_written(draft.setting, variables))
    head = term("I", variables, (), whole, below=plates.size if plates and not several else None)
    totals: Pairs = {}
    for k, covariances in each.items():
        unit, density = every[k], data.factors[-1 - k]
        has_covariates = any(s.is_Indexed and s not in density.variables for s in free(density.formula))
        place = "".join(map(str, plates.indices)) if has_covariates else 1
        below = unit.data[0].name if several else place if plates else None
        logarithm = gather_logs(log_of(density.formula, draft.facts))
        ell = Objective(term("ell", variables, (), log(density.name), below=below), logarithm, variables)
        for pair, value in _of_one(draft, data, ell, covariances, bool(unit.plates)).items():
            totals[pair] = add(
                totals.get(pair, ZERO), sample_of(draft.setting, unit.plates).total(value) if unit.plates else value
            )
    rows = symmetric(variables, {pair: unfold(value, Kind.SUM) for pair, value in totals.items()})
    if several or plates or len(variables) > 1:
        draft.say("Information adds up over independent observations:" if several or plates else "As a matrix,")
        draft.chain(head).equals(as_grid(rows))
    return head, rows


def _of_one(draft: Draft, data: Measure, ell: Objective, covariances: Pairs, repeated: bool) -> Pairs:
    """The expected curvature of one observation's log density or, if that has a corner, the variance of its score."""
    variables = list(ell.variables)
    smooth = not any(
        isinstance(e, (sp.Abs, sp.Max, sp.Min, Indicator)) and depends(e, variables) for e in walk(ell.formula)
    )
    corner = ". The log-density has a corner, so use the variance of the score."
    shape_of_it = ", and the log-density is smooth." if smooth else corner
    draft.say("The support is free of {}" + shape_of_it + " For one observation," * repeated, variables)
    draft.chain(ell.head).equals(ell.formula)
    scores = {t: diff(ell.formula, t) for t in variables}
    for t in variables:
        draft.chain(ell.derivative(t)).equals(sign_inside(scores[t], draft.facts), DIFFERENTIATE)
    integrands = {(s, t): neg(diff(scores[s], t)) if smooth else mul(scores[s], scores[t]) for s, t in covariances}
    for pair, e in integrands.items() if smooth else ():
        draft.chain(ell.derivative(*pair)).equals(neg(e), DIFFERENTIATE_AGAIN)
    split = {pair: linear_terms(e, data.variables) for pair, e in integrands.items()}
    if statistics := [s for parts in split.values() for _, s in parts if s is not ONE]:
        draft.say("Averaging over the data gives")
    means, found = draft.run(quoted_means, data, statistics, INFINITE_INFORMATION), {}
    draft.say("Hence" if statistics else "The curvature does not depend on the data, so")
    for pair, parts in split.items():
        place = "".join(str(variables.index(t) + 1) for t in pair)
        name = ell.head.denoting(covariances[pair], head="I")
        name = name if len(variables) == 1 else term("I", (), (), covariances[pair], place)
        inner = ell.derivative(*pair) if smooth else times(*map(ell.derivative, pair))
        rule = Rule("expected curvature" if smooth else "variance of the score")
        chain = draft.chain(name).equals(times(MINUS_ONE if smooth else ONE, data.averaged("E", [inner], inner)), rule)
        found[pair] = by_linearity(chain, parts, means, integrands[pair])
    return found


def fisher(q: Question, variables: list[Expr]) -> Answer:
    state_model(q)
    if any(map(shape, variables)):
        return Answer(_about_a_vector(q, variables))
    q.define(Answer(as_grid(information_as_written(q.setting, variables))))
    _, rows = q.run(information, variables)
    q.mark_result()
    return Answer(as_grid(rows))


def _about_a_vector(q: Question, variables: list[Expr]) -> Expr:
    """Minus the expected second derivatives, in blocks."""
    vectors = [t for t in variables if shape(t)]
    if len(vectors) > 1 or columns(vectors[0]) is not ONE or domain(vectors[0]) is not Domain.REAL:
        raise ModelError("the information is about numbers, and at most one vector of any numbers")
    q.heading("Fisher information")
    q.items += _require_regular(q, [t for t in variables if t not in vectors])
    data, totals = q.run(sampling), dict.fromkeys(combinations_with_replacement(variables, 2), ZERO)
    moments = Moments(q, data, INFINITE_INFORMATION)
    for unit, density in zip(observations(q.joint), data.factors[::-1]):
        if vectors[0] in free_in(r.expr for r in density.constraints):
            refuse("the Fisher information does not exist: the support moves with {}", vectors[0])
        head = term("ell", variables, (), log(density.name), below=unit.plates[0].i if unit.plates else None)
        q.chain(head).equals(logarithm := gather_logs(log_of(density.formula, q.facts)))
        bends = {pair: _second_derivative(q, head, logarithm, *pair) for pair in totals}
        for pair, bend in bends.items():
            value = moments.tidied(neg(moments.mean(bend)))
            each = replace(sample_of(q.setting, unit.plates), named=False)
            totals[pair] = add(totals[pair], each.total(value) if unit.plates and value is not ZERO else value)
    if any(totals[t, t] is ZERO for t in variables):
        raise Stuck(say("the information about {}", variables))
    cells = [[_block(totals, s, t) for t in variables] for s in variables]
    value = node(Blocks, *[node(sp.Tuple, *row) for row in cells]) if len(variables) > 1 else cells[0][0]
    q.say("The information is minus the mean of the second derivatives, over all the observations:")
    q.items.append(Definition(term("I", variables, (), value), value, final=True))
    return value


def _second_derivative(q: Question, head: Term, logarithm: Expr, s: Expr, t: Expr) -> Expr:
    """With a vector and a number, it is a column."""
    s, t = sorted((s, t), key=lambda e: bool(shape(e)))
    if shape(s):
        shown, value = node(Hessian, head, t), jacobian(gradient(logarithm, t), t)
    elif shape(t):
        shown, value = node(Gradient, slope(head, s), t), gradient(diff(logarithm, s), t)
    else:
        shown, value = slope(head, s, t), diff(diff(logarithm, s), t)
    q.chain(shown).equals(value, Rule("differentiate twice"))
    return value


def _block(totals: Pairs, s: Expr, t: Expr) -> Expr:
    found = totals[s, t] if (s, t) in totals else totals[t, s]
    return transpose(found) if shape(t) and not shape(s) else found
