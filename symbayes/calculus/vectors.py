"""Kernels of a vector or a matrix: normal and t by completing the square, Dirichlet, Wishart and its inverse."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import (
    Det,
    Domain,
    Dot,
    Eye,
    Least,
    Monomial,
    Ones,
    Quad,
    Trace,
    chain_of,
    columns,
    det,
    domain,
    dot,
    inverse,
    outer,
    quad,
    rows,
    scalar_part,
    trace,
    transpose,
)
from symbayes.algebra.multilinear import affine
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.polynomial import expand
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.tidy import orient_base, shortest, spread
from symbayes.algebra.trees import free, free_in, node, size, terms
from symbayes.calculus.kernels import by_kernel
from symbayes.calculus.log_linear import pieces
from symbayes.calculus.problem import Problem
from symbayes.distributions import vector as families
from symbayes.distributions.family import Distribution
from symbayes.steps.outcome import Diverges, Outcome, Solved, in_one_step, undecided
from symbayes.steps.rules import COMPLETING, collecting
from symbayes.steps.step import Link, Rule, say


class WeightedSquare(NamedTuple):
    """weight · (Mt + c)ᵀ A (Mt + c); for a matrix t, the trace of W times that."""

    weight: Expr
    M: Expr
    c: Expr
    A: Expr
    W: Expr = ONE

    def at(self, u: Expr) -> Expr:
        return quad(u, self.A) if self.W is ONE else trace(self.W, dot(transpose(u), self.A, u))


class Completed(NamedTuple):
    """scale · (t - centre)ᵀ matrix (t - centre) + rest."""

    scale: Expr
    matrix: Expr
    centre: Expr
    rest: Expr


class KernelReading(NamedTuple):
    """The integrand's kernel is `scale` times the kernel of `law`."""

    law: Distribution
    scale: Expr
    rule: Rule
    needs: tuple[Relation, ...]
    to_converge: tuple[Relation, ...] = ()  # what its integral needs besides


def _squares(e: Expr, t: Expr) -> tuple[list[WeightedSquare], Expr] | None:
    squares, constant = [], []
    for piece in pieces(e, t):
        weight, form = separate(piece, [t])
        u, *weights = _as_square(form, t)
        if line := t not in free_in(weights) and weights and affine(u, t):
            squares.append(WeightedSquare(weight, *line, *weights))
        elif form is ONE:
            constant.append(piece)
        else:
            return None
    return (squares, add(*constant)) if len({s.W for s in squares}) == 1 else None


def _as_square(form: Expr, t: Expr) -> tuple[Expr, ...]:
    """The u and A of uᵀAu, and the W of tr(W·uᵀAu)."""
    chain = chain_of(form.args[1]) if type(form) is Trace and columns(t) is not ONE else ()
    for k in range(len(chain) // 2, 0, -1):
        if transpose(dot(*chain[:k])) == (u := dot(*chain[-k:])):
            return u, dot(node(Eye, rows(u)), *chain[k:-k]), form.args[0]
    return form.args if type(form) is Quad and columns(t) is ONE else (form,)


def _each(c: Expr, e: Expr, facts: Facts) -> Expr:
    """c·e, with the scalar of each term in its short form."""
    return add(
        *[mul(shortest(mul(c, a), facts), matrix) for a, matrix in map(scalar_part, terms(e)) if matrix is not ZERO]
    )


def _gaps(squares: list[WeightedSquare], facts: Facts) -> list[tuple[Expr, Expr]]:
    """Lagrange's identity, for squares of t itself: the weight and the difference of each pair of centres."""
    whole = add(*[s.weight for s in squares])
    return [
        (shortest(div(mul(a.weight, b.weight), whole), facts), orient_base(sub(dot(a.M, a.c), dot(b.M, b.c)), facts))
        for a, b in combinations(squares, 2)
    ]


def _is_plain(squares: list[WeightedSquare]) -> bool:
    return all(
        s.A == squares[0].A and scalar_part(s.M)[0] in (ONE, MINUS_ONE) and type(scalar_part(s.M)[1]) is Eye
        for s in squares
    )


def complete(squares: list[WeightedSquare], p: Problem) -> Completed:
    t, facts = p.t, p.facts
    scale, matrix = scalar_part(add(*[dot(s.weight, transpose(s.M), s.A, s.M) for s in squares]))
    if facts.positive(neg(scalar_part(terms(matrix)[0])[0])):
        scale, matrix = neg(scale), neg(matrix)
    matrix = p.name(t, {"Lambda": matrix})["Lambda"] if matrix.is_Add else matrix
    pulls = [dot(s.weight, transpose(s.M), s.A, term) for s in squares for term in terms(s.c)]
    pull = _each(div(MINUS_ONE, scale), add(*pulls), facts)
    termwise = [dot(inverse(matrix), term) for term in terms(pull)]
    cancels = any(size(a) < size(b) for a, b in zip(termwise, terms(pull))) or type(matrix) is Eye
    centre = add(*termwise) if cancels else dot(inverse(matrix), pull)
    centre = p.name(t, {"mean": mul(*scalar_part(centre)) if _is_plain(squares) and centre is not ZERO else centre})[
        "mean"
    ]
    if _is_plain(squares):
        rest = add(*[mul(w, squares[0].at(gap)) for w, gap in _gaps(squares, facts)])
    else:
        rest = add(*[mul(s.weight, s.at(add(dot(s.M, centre), s.c))) for s in squares])
    return Completed(scale, matrix, centre, rest)


def _normal(p: Problem, powers: dict[Expr, Expr]) -> KernelReading | None:
    found = None if powers else _squares(p.form.exponent, p.t)
    if found is None:
        return None
    square = complete([s._replace(weight=mul(-TWO, s.weight)) for s in found[0]], p)
    cov, across = div(inverse(square.matrix), square.scale), found[0][0].W
    law = families.MultivariateNormal(square.centre, cov=cov)
    law = law if across is ONE else families.MatrixNormal(square.centre, rowcov=cov, colcov=inverse(across))
    needs = Relation(square.scale), Relation(det(square.matrix))
    return KernelReading(law, exp(add(found[1], mul(-HALF, square.rest))), COMPLETING, needs)


def _student(p: Problem, powers: dict[Expr, Expr]) -> KernelReading | None:
    if p.form.terms or len(powers) != 1 or columns(p.t) is not ONE:
        return None
    ((base, k),), t, scale = powers.items(), p.t, ONE
    if type(base) is Det:  # the matrix determinant lemma: |R + w·uuᵀ| = |R|·(1 + w·uᵀR⁻¹u)
        parts = [scalar_part(term) for term in terms(unfold(base.args[0], Kind.PARAMETER)) if t in free(term)]
        lines = [
            affine(matrix.args[0], t) if type(matrix) is Dot and matrix == outer(matrix.args[0]) else None
            for _, matrix in parts
        ]
        squares = [WeightedSquare(w, *line, ONE) for (w, _), line in zip(parts, lines) if line]
        if len(squares) < len(parts) or not _is_plain(squares):
            return None
        rest = add(
            *[term for term in terms(base.args[0]) if t not in free(term)],
            *[mul(w, outer(gap)) for w, gap in _gaps(squares, p.facts)],
        )
        rest = p.name(t, {"Psi": rest})["Psi"]
        square = complete([s._replace(A=inverse(rest)) for s in squares], p)._replace(rest=ONE)
        scale = power(det(rest), k)
    elif found := _squares(base, t):
        square = complete(found[0], p)
        square = square._replace(rest=p.name(t, {"S": add(found[1], square.rest)})["S"])
    else:
        return None
    df = expand(sub(mul(-TWO, k), rows(t)))
    df = p.name(t, {"df": df})["df"]
    law = families.MultivariateT(
        df, square.centre, scale=mul(shortest(div(square.rest, mul(df, square.scale)), p.facts), inverse(square.matrix))
    )
    needs = Relation(square.scale), Relation(det(square.matrix)), Relation(square.rest)
    return KernelReading(law, mul(scale, power(square.rest, k)), COMPLETING, needs)


def _dirichlet(p: Problem, powers: dict[Expr, Expr]) -> KernelReading | None:
    if (
        p.form.terms
        or domain(p.t) is not Domain.SIMPLEX
        or any(type(b) is not Monomial or b.args[0] != p.t or p.t in free(b.args[1]) for b in powers)
    ):
        return None
    alpha = add(node(Ones, rows(p.t)), *[mul(k, base.args[1]) for base, k in powers.items()])
    alpha = p.name(p.t, {"alpha": alpha})["alpha"]
    return KernelReading(
        families.Dirichlet(alpha), ONE, collecting(p.t, "collect the powers of {}"), (), (Relation(node(Least, alpha)),)
    )


def as_trace(statistic: Expr, t: Expr) -> tuple[Expr, Expr] | None:
    """`t` or its inverse, and the matrix that this is the trace with: uᵀtu is tr(t·uuᵀ)."""
    if type(statistic) not in (Quad, Trace):
        return None
    pair = (outer(statistic.args[0]), statistic.args[1]) if type(statistic) is Quad else statistic.args
    other, own = sorted(pair, key=lambda e: t in free(e))
    return (own, other) if t not in free(other) and own in (t, inverse(t)) else None


def _wishart(p: Problem, powers: dict[Expr, Expr]) -> KernelReading | None:
    t, sides = p.t, dict[Expr, list[Expr]]()
    if domain(t) is not Domain.DEFINITE or powers.keys() - {det(t)}:
        return None
    for statistic, c in p.form.terms.items():
        if (found := as_trace(statistic, t)) is None:
            return None
        sides.setdefault(found[0], []).append(mul(-TWO, c, found[1]))
    if len(sides) != 1:
        return None
    ((own, parts),), k = sides.items(), powers.get(det(t), ZERO)
    df = expand(add(mul(TWO, k), rows(t), ONE) if own == t else neg(add(mul(TWO, k), rows(t), ONE)))
    df, matrix = p.name(t, {"df": df, "Psi": add(*parts)}).values()
    law = families.Wishart(df, scale=inverse(matrix)) if own == t else families.InverseWishart(df, scale=matrix)
    return KernelReading(law, ONE, collecting(t, "collect the factors in {}, as one trace"), (Relation(det(matrix)),))


def read_kernel(p: Problem, powers: dict[Expr, Expr] | None = None) -> KernelReading | None:
    powers = p.form.powers if powers is None else powers
    readers = (_normal, _student) if domain(p.t) is Domain.REAL else (_dirichlet, _wishart)
    return next((found for reader in readers if (found := reader(p, powers))), None)


def _through_a_normal(p: Problem) -> Solved | None:
    """∫ N(y; Mt + c, C) N(t; m, V) dt = N(y; Mm + c, C + MVMᵀ), where the square in t has been completed before."""
    found = None if p.form.powers else _squares(p.form.exponent, p.t)
    if found is None or len(found[0]) != 2 or p.under is ONE or columns(p.t) is not ONE:
        return None
    done, other = sorted(found[0], key=lambda s: not free(s.c) <= free(p.under))
    if not _is_plain([done]) or free(other.c) <= free(p.under):
        return None
    V, C = (inverse(mul(-TWO, s.weight, s.A)) for s in (done, other))
    residual, spread_out = sub(other.c, dot(other.M, done.M, done.c)), add(C, dot(other.M, V, transpose(other.M)))
    volume = mul(
        power(mul(TWO, sp.pi), mul(HALF, rows(p.t))),
        *[power(e, HALF) for e in (det(V), det(C), div(ONE, det(spread_out)))],
    )
    value = mul(
        p.form.constant, spread(volume, p.facts), exp(add(found[1], mul(-HALF, quad(residual, inverse(spread_out)))))
    )
    return in_one_step(ONE, value, Rule("a normal average of a normal is normal"))


def vector_kernel(p: Problem) -> Outcome:
    """The integral is one over the constant of the family whose kernel it is. A quadratic form may stand beside a normal."""
    if p.discrete:
        return None
    if direct := _through_a_normal(p):
        return direct
    may_be_normal = p.form.terms and domain(p.t) is Domain.REAL
    beside = {b: k for b, k in p.form.powers.items() if type(b) is Quad and k is ONE and may_be_normal}
    found = read_kernel(p, {b: k for b, k in p.form.powers.items() if b not in beside}) if len(beside) < 2 else None
    if found is None:
        return Diverges(say("the integrand is constant")) if p.t not in free(p.f) else None
    needs = undecided([*found.needs, *found.to_converge, *[r for _, r in found.law.requirements()]], p.facts)
    if isinstance(needs, Diverges):
        return needs
    constant, kernel = separate(spread(found.law.density(p.t), p.facts.given(needs)), [p.t])
    if found.law.family is families.MultivariateT:
        constant, kernel = separate(found.law.density(p.t), [p.t])
    mass, scale, law = div(ONE, constant), mul(p.form.constant, found.scale), found.law
    for form in beside:
        line = affine(form.args[0], p.t)
        if line is None:
            return None
        average = add(subs(form, {p.t: law["mean"]}), trace(dot(transpose(line[0]), form.args[1], line[0]), law["cov"]))
        mass, kernel = mul(mass, average), mul(kernel, form)
    value = Link(mass, Rule(f"{law.family.noun} integral"))
    return by_kernel(p, scale, Link(kernel, found.rule), value, needs, None if beside else law)
