"""SymPy's own search, under a time limit. What it returns is a guess until the numbers agree."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symbayes.algebra.conversion import Symbols, to_sympy
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import BINDERS, Expr, Labelled
from symbayes.algebra.relations import NONNEGATIVE, POSITIVE
from symbayes.algebra.substitute import swap
from symbayes.algebra.timing import within
from symbayes.algebra.trees import free, size, walk
from symbayes.calculus.problem import Problem
from symbayes.errors import ModelError
from symbayes.numeric.check import check
from symbayes.numeric.space import Space
from symbayes.steps.outcome import Solved, in_one_step
from symbayes.steps.step import Rule, Step

SECONDS = 1.5


def ask_sympy(e: Expr, t: Expr, facts: Facts, operation: Callable[[Expr, Callable[[Expr], Expr]], Expr]) -> Expr | None:
    """`operation` on `e`, with each constant part a symbol of known sign, and the answer in our own terms."""
    leaves = [part for part in walk(e) if part.is_Symbol or part.is_Indexed or isinstance(part, (Labelled, *BINDERS))]
    if any(t in free(part) and part != t for part in leaves) or size(e) > 60:
        return None
    flags = {POSITIVE: {"positive": True}, NONNEGATIVE: {"nonnegative": True}}
    letters = {
        part: sp.Symbol(f"c{k}", real=True, **flags.get(facts.sign(part), {}))
        for k, part in enumerate(dict.fromkeys([t, *leaves]))
    }

    def translate(part: Expr) -> Expr:
        return to_sympy(swap(part, letters)).doit()

    try:
        found = within(SECONDS, lambda: operation(translate(e), translate))
        if found is None or found.has(sp.Integral, sp.Sum, sp.Limit, sp.Piecewise, sp.meijerg, sp.AccumBounds):
            return None
        return swap(Symbols().take(found), {sp.Symbol(letter.name): part for part, letter in letters.items()})
    except (
        ArithmeticError,
        ValueError,
        TypeError,
        NotImplementedError,
        RecursionError,
        sp.BasePolynomialError,
        ModelError,
    ):
        return None


def by_sympy(p: Problem) -> Solved | None:
    if any(type(part) in (sp.gamma, sp.beta) and p.t in free(part) for part in walk(p.f)) and not p.discrete:
        return None

    def operation(parts: Expr, translate: Callable[[Expr], Expr]) -> Expr:
        limits = (translate(p.t), *parts.args[1:])
        return sp.summation(parts.args[0], limits) if p.discrete else sp.integrate(parts.args[0], limits)

    value = ask_sympy(sp.Tuple(p.form.kernel, p.lo, p.hi), p.t, p.inside, operation)
    if value is None or value.has(sp.oo, -sp.oo):
        return None
    if not all(check([Step(p.shown(p.form.kernel), value)], Space(p.facts), count=12)):
        return None
    return in_one_step(p.form.constant, value, Rule("by SymPy, confirmed numerically"))
