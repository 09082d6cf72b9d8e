"""Fisher information and Jeffreys' prior."""

from __future__ import annotations

from itertools import combinations_with_replacement

import sympy as sp

from symbayes.algebra.build import (
    ONE,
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
    sqrt,
    unfold,
    walk,
)
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.facts import NONNEGATIVE, Relation
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import factor, is_zero
from symbayes.algebra.tidy import gather_logs, log_of, orient, tidy
from symbayes.calculus.eliminate import eliminate
from symbayes.calculus.form import pieces
from symbayes.calculus.problem import unnamed
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.questions import vectors
from symbayes.questions.estimate import log_likelihood
from symbayes.questions.likelihood import Unit, nested, observation, run, sample_of, stuck_at, units
from symbayes.questions.posterior import kernel_of
from symbayes.questions.statement import state_model
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import Term, grid, plus, slope, term, times
from symbayes.steps.step import say

Matrix = list[list[Expr]]


def determinant(rows: Matrix) -> Expr:
    if len(rows) == 1:
        return rows[0][0]
    minors = [(k, [row[:k] + row[k + 1 :] for row in rows[1:]]) for k, e in enumerate(rows[0]) if e is not ZERO]
    return add(*[mul(sp.Integer((-1) ** k), rows[0][k], determinant(minor)) for k, minor in minors])


def shown(rows: Matrix) -> Expr:
    return grid(rows) if len(rows) > 1 else rows[0][0]


def symmetric(variables: list[Expr], entries: dict[tuple[Expr, Expr], Expr]) -> Matrix:
    return [[entries[s, t] if (s, t) in entries else entries[t, s] for t in variables] for s in variables]


class Expectations:
    """Averages over the data, for given parameters."""

    def __init__(
        self, work: Work, found: list[tuple[Unit, Expr]], infinite: str = "the information is infinite"
    ) -> None:
        self.work, self.found, self.infinite = work, found, infinite
        self.known: dict[Expr, Expr] = {}
        self.data = [v.symbol for unit, _ in found for v in unit.data]

    def _needed(self, e: Expr) -> list[tuple[Unit, Expr]]:
        """The observations that `e` depends on, and those that they do."""
        needed, symbols = [], free(e)
        for unit, density in reversed(self.found):
            if any(v.symbol in symbols for v in unit.data):
                needed.append((unit, density))
                symbols |= free(density)
        return needed

    def meaning(self, e: Expr) -> Expr:
        needed = self._needed(e)
        return nested(
            times(e, *[unit.one(self.work) for unit, _ in needed]),
            [v.span for unit, _ in needed[::-1] for v in unit.data],
        )

    def term(self, e: Expr) -> Term:
        return term("E", [e], (), self.meaning(e))

    def value(self, statistic: Expr) -> Expr:
        if statistic not in self.known:
            work, needed = self.work, self._needed(statistic)
            variables = [v for unit, _ in needed for v in unit.data[::-1]]
            product = mul(statistic, *[density for _, density in needed])
            stages = eliminate(
                product,
                [r for v in variables for r in v.constraints],
                [[v.symbol] for v in variables],
                work.facts,
                unnamed,
            )
            if run(work, stages, self.infinite)[-1].outcome is None:
                raise stuck_at(stages[-1])
            work.assume([c for stage in stages for c in stage.solved.conditions])
            self.known[statistic] = tidy(stages[-1].product, work.facts)
            reason = stages[-1].solved.links[-1].reason if stages[-1].solved.links else say("")
            work.chain(self.term(statistic)).equals(
                self.known[statistic],
                say(reason.words.split(",")[0].split(" {")[0]) if not reason.words.startswith("one term") else say(""),
            )
        return self.known[statistic]


def _interior(work: Work, variables: list[Expr]) -> None:
    """The parameters are inside their range, and the support does not move with them."""
    for v in work.joint.variables:
        if moving := [t for t in variables if depends(v.span.lo, [t]) or depends(v.span.hi, [t])]:
            work.refuse("the Fisher information does not exist: the support of {} moves with {}", v.symbol, moving[0])
    for t in variables:
        if shape(t):
            raise ModelError(f"`{t}` is a vector or a matrix; for one, there are `mle`, `map` and `fisher`")
        if work.facts.is_integer(t):
            work.refuse("the Fisher information does not exist: {} is an integer, so there is no derivative in it", t)
    closed = [
        r
        for r in work.facts.relations
        if r.sign == NONNEGATIVE and depends(r.expr, variables) and not depends(r.expr, work.data)
    ]
    work.assume([Relation(r.expr) for r in closed], "Take {}, inside the range.")


def defined_information(work: Work, variables: list[Expr]) -> tuple[dict[int, dict[tuple[Expr, Expr], Expr]], Matrix]:
    """The covariances of the score, straight from the model: for each kind of observation, and for all the data."""
    pairs = list(combinations_with_replacement(variables, 2))
    found = [unit for unit in units(work, work.joint.variables) if unit.data]
    averages, each = Expectations(work, [(unit, unit.one(work)) for unit in found]), {}
    for k, unit in enumerate(found):
        if depends(unit.one(work), variables):
            score = {t: slope(log(unit.one(work)), t) for t in variables}
            each[k] = {(s, t): averages.meaning(times(score[s], score[t])) for s, t in pairs}
    whole = {
        pair: plus(*[bind(sp.Sum, m[pair], *plate) if (plate := found[k].plate) else m[pair] for k, m in each.items()])
        for pair in pairs
    }
    return each, symmetric(variables, whole)


def information(work: Work, variables: list[Expr], numerical: bool = False) -> tuple[Term, Matrix]:
    """The information in all the data, and its name."""
    work.heading("Fisher information")
    _interior(work, variables)
    pairs = list(combinations_with_replacement(variables, 2))
    every = [unit for unit in units(work, work.joint.variables) if unit.data]
    averages = Expectations(work, [(unit, unit.one(work)) for unit in every])
    each, whole = defined_information(work, variables)
    found, meanings = [every[k] for k in each], list(each.values())
    count = next((unit.plate.hi for unit in found if unit.plate), None) if len(found) == 1 else None
    head = term("I", variables, (), shown(whole), below=count)
    work.numerically = Answer(head, numerical=True) if numerical else work.numerically
    averages.found = [(unit, observation(work, unit)[0]) for unit, _ in averages.found]
    if any(unit.latent for unit in found):
        work.heading("Information in one observation")
    totals: dict[tuple[Expr, Expr], list[Expr]] = {pair: [] for pair in pairs}
    for unit, meaning in zip(found, meanings):
        density = next(density for other, density in averages.found if other.data == unit.data)
        below = (
            None
            if count is None and len(found) == 1
            else unit.data[0].name
            if len(found) > 1
            else unit.plate.i
            if unit.plate and _has_covariates(unit, density)
            else 1
        )
        for pair, value in _of_one(work, averages, unit, density, variables, meaning, below).items():
            totals[pair].append(sample_of(work, unit.plate).total(value) if unit.plate else value)
    rows = symmetric(variables, {pair: unfold(add(*values), ("sum",)) for pair, values in totals.items()})
    if len(found) > 1 or found[0].plate or len(variables) > 1:
        work.say(
            "Information adds up over independent observations." if len(found) > 1 or found[0].plate else "As a matrix,"
        )
        work.chain(head).equals(shown(rows))
    return head, rows


def _has_covariates(unit: Unit, density: Expr) -> bool:
    return any(s.is_Indexed and s not in [v.symbol for v in unit.data] for s in free(density))


def _of_one(
    work: Work, averages: Expectations, unit: Unit, density: Expr, variables: list[Expr],
    meanings: dict[tuple[Expr, Expr], Expr], below: object,
) -> dict[tuple[Expr, Expr], Expr]:  # fmt: skip
    one = gather_logs(log_of(density, work.facts))
    ell = term("ell", variables, (), log(unit.one(work)), below=below)
    corners = [e for e in walk(one) if isinstance(e, (sp.Abs, sp.Max, sp.Min, Indicator)) and depends(e, variables)]
    smooth = (
        "The support is free of {}, and the log-density is smooth."
        if not corners
        else "The support is free of {}. The log-density has a corner, so use the variance of the score."
    )
    work.say(smooth + (" For one observation," if unit.plate else ""), variables)
    work.chain(ell).equals(one)

    def derivative(*by: Expr) -> Expr:
        return (
            Term(ell.label._replace(primes=len(by)), slope(ell, *by), "term")
            if len(variables) == 1
            else slope(ell, *by)
        )

    try:
        scores = {t: diff(one, t) for t in variables}
        integrands = {(s, t): mul(scores[s], scores[t]) if corners else neg(diff(scores[s], t)) for s, t in meanings}
    except NotDifferentiable:
        raise Stuck(say("the derivative of {}", one)) from None
    for t in variables:
        work.chain(derivative(t)).equals(scores[t], "differentiate")
    split = {}
    for pair, e in integrands.items():
        if not corners:
            work.chain(derivative(*pair)).equals(neg(e), "differentiate again")
        split[pair] = [separate(piece, averages.data) for piece in pieces(e, *averages.data)]
    statistics = list(dict.fromkeys(s for parts in split.values() for _, s in parts if s is not ONE))
    if statistics:
        work.say("Averaging over the data gives")
    values = {s: averages.value(s) for s in statistics} | {ONE: ONE}
    found = {}
    for k, (pair, parts) in enumerate(split.items()):
        place = "".join(str(variables.index(t) + 1) for t in pair) if len(variables) > 1 else below
        chain = work.chain(term("I", variables if len(variables) == 1 else (), (), meanings[pair], below=place))
        if not k:
            work.say("Hence")
        inner = times(*map(derivative, pair)) if corners else derivative(*pair)
        chain.equals(
            times(ONE if corners else -ONE, averages.term(inner)),
            "variance of the score" if corners else "expected curvature",
        )
        chain.equals(plus(*[mul(c, values[s]) for c, s in parts]), "linearity")
        found[pair] = chain.tidy(add(*[mul(c, values[s]) for c, s in parts]))
    return found


def fisher(work: Work, variables: list[Expr]) -> Answer:
    state_model(work)
    if any(map(shape, variables)):
        if len(variables) > 1:
            raise ModelError("ask for the information about a vector on its own")
        objective = log_likelihood(work, variables)
        return Answer(vectors.curvature(work, objective.head, objective.formula, variables[0])[1])
    _, rows = information(work, variables, numerical=True)
    work.mark_result()
    return Answer(shown(rows))


def jeffreys(work: Work, variables: list[Expr]) -> Answer:
    state_model(work)
    return root_of_information(work, variables, *information(work, variables))


def root_of_information(work: Work, variables: list[Expr], head: Term, rows: Matrix) -> Answer:
    volume = tidy(determinant(rows), work.facts)
    if is_zero(volume):
        work.refuse(
            "Jeffreys' prior does not exist: the information is singular, for the data cannot tell {} apart", variables
        )
    work.heading("Jeffreys' prior")
    entries = [list(row) for row in head.value.args] if len(variables) > 1 else [[head]]
    root = sqrt(head if len(variables) == 1 else term("det", [head], (), determinant(entries)))
    prior = term("prior", variables, (), sqrt(determinant(rows)))
    chain = work.chain(prior).proportional(variables, root, "Jeffreys' rule").equals(sqrt(volume), "insert")
    kernel = kernel_of(sqrt(orient(factor(volume), work.facts)) if size(volume) < 40 else sqrt(volume), variables, work)
    chain.proportional(variables, kernel, "drop the constant factors")
    work.mark_result()
    support = tuple(
        r
        for r in work.facts.relations
        if depends(r.expr, variables) and not depends(r.expr, work.data) and not any(s.is_Indexed for s in free(r.expr))
    )
    answer = Answer(kernel, tuple(variables), support, proportional=True)
    if (proper := answer.is_proper(work.facts)) is not None:
        work.aside("This prior is proper." if proper else "This prior is improper: its integral diverges.")
    return answer
