"""One integral or sum: the order in which the rules are tried."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import sympy as sp

from symbayes.algebra.constants import ZERO
from symbayes.algebra.differentiate import NotDifferentiable
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr
from symbayes.algebra.trees import free, walk
from symbayes.calculus import centred, kernels, last_resort, moves, series, vectors
from symbayes.calculus.divergence import divergence
from symbayes.calculus.problem import MOST_MOVES, Problem
from symbayes.distributions.family import Distribution
from symbayes.steps.outcome import Outcome, Solved
from symbayes.steps.step import Span

KERNELS: tuple[Callable[[Problem], Outcome], ...] = (
    centred.normal, kernels.from_table, centred.student, centred.polynomial, centred.by_parts, centred.von_mises,
    centred.laplace, centred.two_cauchys, kernels.of_hypergeometric,
)  # fmt: skip
SERIES = (series.term_by_term, series.hypergeometric, series.zeta)
MOVES = (moves.split_at_corner, moves.differentiate_normaliser, moves.linearity, moves.substitute, moves.rewritten)
# The plainest derivation wins: how many changes of variable are allowed, and whether special functions are.
EFFORTS = ((0, False), (1, False), (1, True), (2, True))
SECONDS = 4.0  # of one question, after which only the table is consulted
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit() -> Iterator[None]:
    token = _deadline.set(time.thread_time() + SECONDS)
    try:
        yield
    finally:
        _deadline.reset(token)


def out_of_time() -> bool:
    return time.thread_time() > _deadline.get()


def _solve(p: Problem) -> Outcome:
    p.attempts[0] -= 1
    if p.attempts[0] < 0 or p.depth > MOST_MOVES:
        return None
    if p.f is ZERO:
        return Solved(ZERO, ())
    for kernel in SERIES if p.discrete else KERNELS:
        if (outcome := kernel(p)) is not None:
            return outcome
    for move in () if out_of_time() else (moves.narrow, moves.linearity) if p.discrete else MOVES:
        with contextlib.suppress(ZeroDivisionError, NotDifferentiable):  # the move does not apply
            if (outcome := move(p, _solve)) is not None:
                return outcome
    return None


def integrate(p: Problem, search: bool = False) -> Outcome:
    """The integral, or a proof that it diverges, or None. With `search`, SymPy gets the last word."""
    if shape(p.t):
        return vectors.vector_kernel(p)
    reducible = not any(isinstance(part, BINDERS) and p.t in free(part) for part in walk(p.f))
    for effort, (changes, special) in enumerate(EFFORTS[: 1 if p.discrete or not reducible else None]):
        outcome = _solve(p.but(changes=changes, special=special) if effort else p)
        if isinstance(outcome, Solved):
            return outcome
        if outcome is not None:
            return divergence(p) or outcome  # the order at an end is the reason that a reader can see
    if p.discrete and (finite := series.as_it_stands(p)):
        return finite
    return divergence(p) or (last_resort.by_sympy(p) if search and not out_of_time() else None)


def area_under(f: Expr, span: Span, facts: Facts) -> Outcome:
    return integrate(Problem(f, span.variable, span.lo, span.hi, facts, span.discrete))


def family_of(p: Problem, proper: bool = False) -> Distribution | None:
    """The family of which the integrand is a kernel; a `proper` one is known to have a total."""
    rules = (vectors.vector_kernel,) if shape(p.t) else SERIES if p.discrete else KERNELS
    outcome: Outcome = next((found for rule in rules if isinstance(found := rule(p), Solved)), None)
    if outcome is None and not p.discrete and p.form.exponent.has(sp.log):  # a kernel in the logarithm
        outcome = moves.substitute(p.but(changes=1), _solve)
    if isinstance(outcome, Solved) and outcome.of is None and (proper or not outcome.conditions):
        return outcome.law
    return None
