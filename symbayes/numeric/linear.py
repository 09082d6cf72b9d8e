"""Matrices in NumPy. The last two axes are the matrix; those before them are the scope's own."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra import matrices as m
from symbayes.algebra.build import add, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Domain
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.trees import bind, node
from symbayes.numeric import logs, special
from symbayes.numeric.axes import Axes
from symbayes.numeric.logs import Numbers, Signed
from symbayes.numeric.scope import PRODUCTS, SUMS, Tensor, Unevaluable
from symbayes.steps.display import At, Over, at, plus, times

MOST_DENSE = 5_000  # rows of an identity that has to be written out


MOST_CUBATURE = 9  # entries of a vector
EXTRA_AXIS = sp.Dummy()


class Scaled(NamedTuple):
    """A multiple of the identity, which is never formed unless it is added to a full matrix."""

    factor: Numbers
    size: int


def dense(a: Numbers) -> Numbers:
    if isinstance(a, Scaled) and a.size > MOST_DENSE:
        raise Unevaluable(f"it needs a full {a.size} × {a.size} matrix")
    return np.asarray(a.factor)[..., None, None] * np.eye(a.size) if isinstance(a, Scaled) else a


def _scale(c: Numbers, a: Numbers) -> Numbers:
    if isinstance(a, Scaled):
        return Scaled(c * a.factor, a.size)
    c = np.asarray(c)[..., None, None]
    return c * a if c.all() else np.where(c == 0, 0.0, c * a)  # a mask switches off a member that does not exist


def _times(a: Numbers, b: Numbers) -> Numbers:
    return _scale(a.factor, b) if isinstance(a, Scaled) else _scale(b.factor, a) if isinstance(b, Scaled) else a @ b


def _plus(a: Numbers, b: Numbers) -> Numbers:
    return (
        Scaled(a.factor + b.factor, a.size) if isinstance(a, Scaled) and isinstance(b, Scaled) else dense(a) + dense(b)
    )


def _flip(a: Numbers) -> Numbers:
    return a if isinstance(a, Scaled) else np.swapaxes(a, -1, -2)


def matrix(scope: Axes, e: Expr) -> Numbers:
    scope, key = scope.home(e), ("matrix", e)
    if key not in scope.cache:
        scope.cache[key] = scope.values[e].values if e in scope.values else _matrix(scope, e)
    return scope.cache[key]


def _matrix(scope: Axes, e: Expr) -> Numbers:
    kind, args, of = type(e), e.args, functools.partial(matrix, scope)
    if isinstance(e, Labelled):
        return of(e.value)
    if e.is_Indexed:
        return scope.values[e.base].at(map(scope.value, e.indices))
    if kind in SUMS:
        return functools.reduce(_plus, [of(a) for a in args if a is not ZERO])
    if kind in PRODUCTS:
        scalars = [scope.value(a) for a in args if not m.shape(a)]
        return _scale(functools.reduce(np.multiply, scalars, 1.0), _product(scope, [a for a in args if m.shape(a)]))
    if kind is m.Dot:
        return _product(scope, list(args))
    if kind is m.Flip:
        return _flip(of(args[0]))
    if kind is m.Inverse:
        return _solve(scope, args[0], np.eye(_size(scope, e)[0]))
    if kind is m.Eye:
        return Scaled(1.0, int(scope.value(args[0])))
    if kind is m.Ones:
        return np.ones((int(scope.value(args[0])), 1))
    if kind is m.OneHot:
        return (np.asarray(scope.value(args[0]))[..., None] == np.arange(1, scope.value(args[1]) + 1))[..., None] * 1.0
    if kind is m.Expected:
        return _by_cubature(scope, e)
    if kind is m.Listed:
        inner, count, _ = scope.counting(args[1])
        return np.moveaxis(scope.spanning(inner.value(args[0]), count), 0, -1)[..., None]
    if kind is m.Zeros:
        return np.zeros(_size(scope, e))
    if kind is m.Pick:
        lo, hi, size = (int(scope.value(a)) for a in args)
        return np.eye(max(hi - lo + 1, 0), size, lo - 1)
    if kind is m.Diag:
        return of(args[0]) * np.eye(_size(scope, e)[0])
    if kind is m.Vec:
        return _flip(a := dense(of(args[0]))).reshape(*a.shape[:-2], -1, 1)
    if kind is m.Kron:
        product = np.einsum("...ij,...kl->...ikjl", *[dense(of(a)) for a in args])
        return product.reshape(*product.shape[:-4], *_size(scope, e))
    if kind is m.Blocks:
        sizes = [_size(scope, row[k])[0] for k, row in enumerate(args)]
        return np.block([[_block(scope, a, h, w) for a, w in zip(row, sizes)] for row, h in zip(args, sizes)])
    if kind is m.Gradient:
        return _gradient(scope, *args)
    if kind is sp.Sum and not m.shape(args[1][0]):
        inner, count, inside = scope.counting(args[1])
        values = dense(matrix(inner, args[0]))
        values = values if inside is True else np.where(inside[..., None, None], values, 0.0)
        return values.sum(axis=0) if values.ndim == scope.ndim + 3 else count * values
    if kind is At:
        return matrix(scope.inner({args[1][0]: scope.given(args[1][1])}), args[0])
    if kind is m.Hessian:
        return _hessian(scope, *args)
    if kind is m.Entries:
        return _assembled([[scope.value(entry) for entry in row] for row in args])
    if kind in (sp.Integral, sp.Sum, Over):
        return _assembled_from(scope, e)
    raise Unevaluable("a matrix of this kind has no value")


def _by_cubature(scope: Axes, e: Expr) -> Numbers:
    """Gauss's rule with three nodes in each direction is exact up to the fifth degree."""
    g, (t, mean, cov) = e.args
    size = _size(scope, t)[0]
    if size > MOST_CUBATURE or scope.ndim:
        raise Unevaluable("the integral has too many dimensions")
    nodes = np.indices([3] * size).reshape(size, -1).T - 1.0
    spread, directions = np.linalg.eigh(dense(matrix(scope, cov)))
    points = _block(scope, mean, size, 1) + directions * np.sqrt(3 * np.maximum(spread, 0)) @ nodes[..., None]
    inner = scope.along(EXTRA_AXIS, np.arange(len(nodes))).inner({t: Tensor(points)})
    values = dense(matrix(inner, g)) if m.shape(g) else inner.value(g)
    found, scale = np.tensordot(np.where(nodes, 1 / 6, 2 / 3).prod(axis=1), [values, np.abs(values)], axes=(0, 1))
    return np.where(np.abs(found) < 1e-13 * scale, 0.0, found)[()]


def _block(scope: Axes, e: Expr, height: int, width: int) -> Numbers:
    return dense(matrix(scope, e)) if m.shape(e) else np.full((height, width), scope.value(e))


def _assembled_from(scope: Axes, e: Expr) -> Numbers:
    height, width = _size(scope, e)
    return _assembled([[scope.value(_entry(e, j, k)) for k in range(width)] for j in range(height)])


def _assembled(cells: list[list[Numbers]]) -> Numbers:
    flat = np.stack(np.broadcast_arrays(*itertools.chain(*cells)), axis=-1)
    return flat.reshape(*flat.shape[:-1], len(cells), len(cells[0]))


def _entry(e: Expr, j: int, k: int) -> Expr:
    """One entry of an integral is the integral of that entry."""
    if type(e) in (sp.Integral, sp.Sum, Over):
        return node(type(e), _entry(e.args[0], j, k), e.args[1])
    if type(e) in PRODUCTS:
        return times(*[_entry(a, j, k) if m.shape(a) else a for a in e.args])
    return node(m.Entry, e, sp.Integer(j), sp.Integer(k))


def _size(scope: Axes, e: Expr) -> tuple[int, int]:
    height, width = (int(scope.value(n)) for n in m.shape(e) or (ONE, ONE))
    return height, width


def _design(scope: Axes, e: Expr) -> Expr | None:
    """The X of XᵀX."""
    while isinstance(e, Labelled):
        e = e.value
    gram = type(e) is m.Dot and len(e.args) == 2 and e.args[0] == m.transpose(e.args[1])
    return e.args[1] if gram and np.ndim(matrix(scope, e.args[1])) == 2 else None


def _triangle(scope: Axes, design: Expr) -> Numbers:
    """The R of X = QR, which has the condition of X where XᵀX has its square; None if X lacks full column rank."""
    scope, key = scope.home(design), ("triangle", design)
    if key not in scope.cache:
        x = matrix(scope, design)
        r = np.linalg.qr(x, mode="r")
        spectrum = np.linalg.svd(r / np.maximum(np.linalg.norm(r, axis=0), 1e-300), compute_uv=False)
        scope.cache[key] = r if len(x) >= x.shape[1] and spectrum[-1] > 1e-13 * spectrum[0] else None
    return scope.cache[key]


def _solve(scope: Axes, e: Expr, right: Numbers) -> Numbers:
    if (design := _design(scope, e)) is not None and np.ndim(right) == 2:
        from scipy.linalg import cho_solve

        r = _triangle(scope, design)
        return np.full(right.shape, np.nan) if r is None else cho_solve((r, False), right, check_finite=False)
    a = matrix(scope, e)
    if isinstance(a, Scaled):
        return _scale(1 / a.factor, right)
    try:
        return np.linalg.solve(a, right) if a.shape[-1] > 1 else right / a
    except np.linalg.LinAlgError:
        singular = np.linalg.det(a)[..., None, None] == 0
        return np.where(singular, np.nan, np.linalg.solve(np.where(singular, np.eye(a.shape[-1]), a), right))


def _product(scope: Axes, chain: list[Expr]) -> Numbers:
    """From the right, so that what is carried along is thin. Least squares is refined once on its residual."""
    if len(chain) == 1:
        return matrix(scope, chain[0])
    first, rest = chain[0], chain[1:]
    if type(first) is not m.Inverse:
        return _times(matrix(scope, first), _product(scope, rest))
    found = _solve(scope, first.args[0], dense(_product(scope, rest)))
    if (design := _design(scope, first.args[0])) is not None and rest[0] == m.transpose(design) and len(rest) > 1:
        x, y = matrix(scope, design), dense(_product(scope, rest[1:]))
        found = found + _solve(scope, first.args[0], x.T @ (y - x @ found))
    return found


def _gradient(scope: Axes, f: Expr, t: Expr) -> Numbers:
    centre = matrix(scope, t)
    if m.columns(t) is not ONE:
        return _symmetric_gradient(scope, f, t, centre)
    near = [
        [scope.inner({t: Tensor(centre + side * step)}).value(f) for side in (1, -1)] for step in _steps(centre, 1e-3)
    ]
    return np.array([[(above - below) / 2e-3] for above, below in near])


def _symmetric_gradient(scope: Axes, f: Expr, t: Expr, centre: Numbers) -> Numbers:
    """In a positive definite matrix, whose entries move in pairs."""
    size, axes = 2e-3 * np.linalg.eigvalsh(centre).min(), np.eye(len(centre))

    def rate(direction: Numbers) -> float:
        near = [scope.inner({t: Tensor(centre + k * size * direction)}).value(f) for k in (-2, -1, 1, 2)]
        return float(np.dot(near, [1, -8, 8, -1]) / (12 * size))

    return np.array([[rate((np.outer(a, b) + np.outer(b, a)) / 2) for b in axes] for a in axes])


def _steps(centre: Numbers, size: float) -> Numbers:
    return size * np.eye(len(centre))[..., None]


def _hessian(scope: Axes, f: Expr, t: Expr) -> Numbers:
    centre = matrix(scope, t)
    steps = _steps(centre, 1e-3)

    def near(shift: Numbers) -> Numbers:
        return scope.inner({t: Tensor(centre + shift)}).value(f)

    return np.array([[near(a + b) - near(a - b) - near(b - a) + near(-a - b) for b in steps] for a in steps]) / 4e-6


def _balanced(a: Numbers) -> Numbers:
    """With rows and columns of like size, so that units do not pass for a loss of rank."""
    for axis in (0, 1, 0, 1):
        a = a / np.sqrt(np.abs(a).max(axis=axis, keepdims=True) + 1e-300)
    return a


PLAIN = (m.Quad, m.Trace, m.Entry, m.Sole, m.Total, m.Least)


def plain(scope: Axes, e: Expr) -> Numbers:
    """A scalar that needs no logarithms, and so is exact for whole numbers."""
    kind, args = type(e), e.args
    if kind is m.Quad:
        return (matrix(scope, args[0]) * _product(scope, [args[1], args[0]])).sum(axis=(-1, -2))
    if kind is m.Trace:
        return np.trace(dense(_product(scope, list(args))), axis1=-2, axis2=-1)
    a = dense(matrix(scope, args[0]))
    if kind in (m.Entry, m.Sole):
        return a[..., int(args[1]), int(args[2])] if kind is m.Entry else a[..., 0, 0]
    return a[..., 0].sum(axis=-1) if kind is m.Total else a[..., 0].min(axis=-1)


def scalar(scope: Axes, e: Expr) -> Signed:
    """Any other scalar that is made of matrices."""
    kind, args = type(e), e.args
    if kind is m.Det:
        if (design := _design(scope, args[0])) is not None:
            r = _triangle(scope, design)
            return 1.0, np.float64(-np.inf) if r is None else 2 * np.log(np.abs(np.diag(r))).sum()
        a = matrix(scope, args[0])
        if isinstance(a, Scaled):
            return logs.of(a.factor)[0] ** a.size, a.size * logs.of(a.factor)[1]
        sign, size = np.linalg.slogdet(a)
        lost = a.ndim == 2 and np.isfinite(a).all() and np.linalg.matrix_rank(_balanced(a)) < len(a)
        return (1.0, np.float64(-np.inf)) if lost else (sign, size)
    if kind is m.Expected:
        return logs.of(_by_cubature(scope, e))
    if kind is m.MultiGamma:
        a, d = map(scope.value, args)
        return 1.0, d * (d - 1) / 4 * np.log(np.pi) + sum(special.log_gamma(a - j / 2)[1] for j in range(int(d)))
    a = dense(matrix(scope, args[0]))[..., 0]
    if kind is m.Monomial:
        powers = matrix(scope, args[1])[..., 0] if args[1] is not ZERO else 0.0
        return 1.0, np.where(powers == 0, 0.0, powers * np.log(a)).sum(axis=-1)
    shift, side = (0, 1) if kind is m.MultiBeta else (1, -1)
    return 1.0, side * (special.log_gamma(a + shift)[1].sum(axis=-1) - special.log_gamma(a.sum(axis=-1) + shift)[1])


@functools.lru_cache(maxsize=256)
def by_entries(e: Expr, size: int, width: int) -> tuple[Expr, int]:
    """An integral over the matrices of a size, a simplex or the definite ones, as nested scalar ones; and how many."""
    body, (t, _, _) = e.args
    kind = m.domain(t)
    count = size - 1 if kind is Domain.SIMPLEX else size * (size + 1) // 2 if kind is Domain.DEFINITE else size * width
    z = [sp.Symbol(f"{t}'{k}") for k in range(count)]
    limits, stretch, cells = [(-sp.oo, sp.oo)] * count, list[Expr](), [z[k : k + width] for k in range(0, count, width)]
    if kind is Domain.SIMPLEX:  # break a stick
        left, cells, limits = ONE, [], [(ZERO, ONE)] * count
        for share in z:
            cells, stretch, left = [*cells, [times(left, share)]], [*stretch, left], times(left, plus(ONE, -share))
        cells.append([left])
    elif kind is Domain.DEFINITE:  # t = LLᵀ
        places = [(j, k) for j in range(size) for k in range(j + 1)]
        lower = dict(zip(places, z))
        limits = [(ZERO if j == k else -sp.oo, sp.oo) for j, k in places]
        stretch = [2 * lower[j, j] ** (size - j) for j in range(size)]
        cells = [
            [plus(*[times(lower[j, c], lower[k, c]) for c in range(min(j, k) + 1)]) for k in range(size)]
            for j in range(size)
        ]
    f = times(*stretch, at(body, {t: m.written_matrix(cells)}))
    for entry, (lo, hi) in zip(z[::-1], limits[::-1]):
        f = bind(sp.Integral, f, entry, lo, hi)
    return f, count


def over_counts(scope: Axes, e: Expr) -> Expr:
    """A sum over a vector of counts, whose limits are those of its total, as nested scalar ones."""
    body, (t, _, trials) = e.args
    z = [sp.Symbol(f"{t}'{k}") for k in range(_size(scope, t)[0] - 1)]
    if len(z) > 3 or trials == sp.oo:
        raise Unevaluable("the sum has too many dimensions")
    f = at(body, {t: m.written_matrix([count] for count in (*z, sub(trials, add(*z))))})
    for k in reversed(range(len(z))):
        f = bind(sp.Sum, f, z[k], ZERO, sub(trials, add(*z[:k])))
    return f
