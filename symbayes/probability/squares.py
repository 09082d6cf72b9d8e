"""Completing the square in a normal kernel, line by line."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import div, mul, power
from symbayes.algebra.constants import HALF, ONE, TWO, ZERO
from symbayes.algebra.gradients import gradient
from symbayes.algebra.matrices import Dot, columns, dot, inverse, quad, scalar_part, shape, transpose
from symbayes.algebra.multilinear import multiplied_out, number
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import degrees
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest
from symbayes.algebra.trees import free, names, node, size
from symbayes.calculus.log_linear import pieces
from symbayes.calculus.problem import Problem
from symbayes.distributions.family import Distribution
from symbayes.probability.draft import Chain
from symbayes.steps.display import Seen, plus, times
from symbayes.steps.rules import ROUTINE, inserting
from symbayes.steps.step import Definition, Rule


def read_off(chain: Chain, problem: Problem, law: Distribution) -> Chain:
    """Expand the exponent, name its coefficients, and start again from those. One square alone needs none of this."""
    t, draft, head = problem.t, chain.draft, chain.head
    varying = [piece for piece in pieces(problem.form.exponent, t) if t in free(piece)]
    if len(varying) < 2 or columns(t) is not ONE:
        return chain
    expanded, mean, again = (_of_vector if shape(t) else _of_number)(problem, law)
    chain.proportional([t], node(sp.exp, expanded), Rule("expand the squares"))
    width = law["cov" if shape(t) else "var"]
    own = [name for name in dict.fromkeys(names(width)) if name.kind is Kind.PARAMETER and name not in names(problem.f)]
    if not isinstance(law["mean"], Name):
        return chain
    draft.say("The exponent is quadratic in {}. Read off its coefficients:", t)
    draft.items += [Definition(name, name.value) for name in own]
    draft.chain(law["mean"]).equals(mean).equals(law["mean"].value, ROUTINE)
    draft.say("In these terms,")
    return draft.chain(head).proportional([t], node(sp.exp, again), inserting([*own, law["mean"]]))


def _of_number(problem: Problem, law: Distribution) -> tuple[Expr, Expr, Expr]:
    """The exponent in powers of the variable, the mean as the coefficients give it, and the exponent in its terms."""
    t, found = problem.t, degrees(problem.form.exponent, problem.t) or {}
    precision, pull = (
        min((e, shortest(e, problem.facts)), key=size) for e in (mul(-TWO, found[2]), found.get(1, ZERO))
    )
    square, var = power(t, TWO), law["var"]
    expanded = plus(times(-HALF, precision, square), pull and times(pull, t))
    mean = times(var, pull) if isinstance(var, Name) else law["mean"].value if isinstance(law["mean"], Name) else ZERO
    return expanded, mean, mul(-HALF, div(plus(square, mul(-TWO, law["mean"], t)), var))


def _of_vector(problem: Problem, law: Distribution) -> tuple[Expr, Expr, Expr]:
    t, (scale, matrix) = problem.t, scalar_part(inverse(law["cov"]))
    pull = multiplied_out(dot(div(ONE, scale), multiplied_out(subs(gradient(problem.form.exponent, t), {t: ZERO}))))

    def exponent(weight: Expr, *linear: Expr) -> Expr:
        cross = Seen(node(Dot, transpose(t), *linear), number(dot(transpose(t), *linear)), Kind.TERM)
        return times(mul(-HALF, scale), plus(quad(t, weight), pull and times(-TWO, cross)))

    mean = law["mean"].value if isinstance(law["mean"], Name) else ZERO
    return (
        exponent(matrix.value if isinstance(matrix, Name) else matrix, pull),
        mean,
        exponent(matrix, matrix, law["mean"]),
    )
