"""SymPy's matrix expressions to ours, and back."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symbayes.algebra import matrices as m
from symbayes.algebra.build import add, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.multilinear import affine, blocks_in, diagonal, kron, opened_form, part_of
from symbayes.algebra.nodes import Expr, SampleMin
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import node, walk
from symbayes.errors import ModelError


def is_matrix(e: Any) -> bool:
    return isinstance(e, (sp.MatrixExpr, sp.MatrixBase, sp.Determinant, sp.Trace, MatrixElement))


def matrix_from_sympy(e: Any, take: Callable[[Any], Expr]) -> Expr:
    if isinstance(e, sp.MatrixSymbol):
        return m.Array(e.name, (take(e.rows), take(e.cols)))
    if isinstance(e, sp.MatrixBase):
        return m.written_matrix(map(take, row) for row in e.tolist())
    if isinstance(e, sp.ZeroMatrix):
        return ZERO
    if isinstance(e, sp.Identity) or (isinstance(e, sp.OneMatrix) and e.cols == 1):
        return node(m.Eye if isinstance(e, sp.Identity) else m.Ones, take(e.rows))
    if isinstance(e, sp.MatPow) and e.exp.is_Integer and abs(e.exp) < 9:
        return m.dot(*[m.inverse(take(e.base)) if e.exp < 0 else take(e.base)] * abs(e.exp))
    if isinstance(e, MatrixElement):
        return part_of(take(e.parent), [take(e.i + 1), take(e.j + 1)])
    if isinstance(e, sp.MatrixSlice) and e.rowslice[2] == e.colslice[2] == 1:
        places = [(take(lo + 1), take(hi)) for lo, hi, _ in (e.rowslice, e.colslice)]
        return part_of(take(e.parent), places[: 1 + (e.parent.cols != 1)])
    if isinstance(e, (sp.DiagMatrix, sp.KroneckerProduct)):
        return diagonal(take(e.args[0])) if isinstance(e, sp.DiagMatrix) else functools.reduce(kron, map(take, e.args))
    if isinstance(e, sp.Trace):
        return m.trace(take(e.arg), node(m.Eye, take(e.arg.rows)))
    for kind, make in ((sp.MatMul, m.dot), (sp.MatAdd, m.summed), (sp.Transpose, m.transpose), (sp.Determinant, m.det)):
        if isinstance(e, kind):
            return make(*map(take, e.args))
    raise ModelError(f"{e} is a kind of matrix expression that cannot be used in a model")


def matrix_to_sympy(e: Expr, give: Callable[[Expr], Any]) -> Any:
    """A matrix, or a scalar made of matrices. A sample of vectors is a matrix with a row for each."""
    kind, args, j = type(e), e.args, sp.Dummy("j", integer=True)
    if kind is m.Array:
        return sp.MatrixSymbol(e.name, *map(give, e.dimensions))
    if kind is sp.Sum:
        return _over_sample(e, give)
    if kind is m.Entries:
        return sp.ImmutableMatrix([list(map(give, row)) for row in args])
    if kind is m.Listed:
        f, (k, _, size) = args
        return sp.FunctionMatrix(give(size), 1, sp.Lambda((j, sp.Dummy()), give(subs(f, {k: add(j, ONE)}))))
    if kind is m.Blocks:
        sizes = [give(m.rows(row[k])) for k, row in enumerate(args)]
        return sp.BlockMatrix([[_block(give(a), h, w) for a, w in zip(row, sizes)] for row, h in zip(args, sizes)])
    if kind in (m.Sole, m.Quad) and (found := _as_entry(m.dot(*opened_form(e)), give)) is not None:
        return found
    if e.is_Indexed:
        k, (height, width) = sp.Dummy("k", integer=True), map(give, e.base.label.dimensions)
        entry = sp.IndexedBase(e.base.name)[(*map(give, e.indices), j + 1, *[k + 1] * (width != 1))]
        return sp.FunctionMatrix(height, width, sp.Lambda((j, k), entry))
    parts = _sliced(args, give) if kind is m.Dot else list(map(give, args))
    if len(parts) == 1 and kind is m.Dot:
        return parts[0]
    if e.is_Add or e.is_Mul or kind is m.Dot:
        ordered = sorted(parts, key=lambda part: part.is_Matrix)
        return sp.MatAdd(*parts) if e.is_Add else sp.MatMul(*ordered).doit(deep=False)
    every = (j, 0, parts[0].rows - 1) if parts[0].is_Matrix else None
    return {
        m.Flip: lambda a: a.T,
        m.Inverse: sp.Inverse,
        m.Eye: sp.Identity,
        m.Ones: lambda n: sp.OneMatrix(n, 1),
        m.OneHot: lambda x, n: sp.FunctionMatrix(n, 1, sp.Lambda((j, sp.Dummy()), sp.KroneckerDelta(x, j + 1))),
        m.Pick: lambda lo, hi, d: sp.MatrixSlice(sp.Identity(d), (lo - 1, hi), (0, d)),
        m.Diag: sp.DiagMatrix,
        m.Zeros: sp.ZeroMatrix,
        m.Kron: sp.KroneckerProduct,
        m.Vec: lambda a: sp.FunctionMatrix(a.rows * a.cols, 1, sp.Lambda((j, sp.Dummy()), a[j % a.rows, j // a.rows])),
        m.Sole: sp.Trace,
        m.Quad: lambda u, a: sp.Trace(sp.MatMul(u.T, u) if a.is_Identity else sp.MatMul(u.T, a, u)),
        m.Trace: lambda a, b: sp.Trace(a * b),
        m.Det: sp.Determinant,
        m.Total: lambda v: sp.Sum(v[j, 0], every),
        m.Least: lambda v: SampleMin(v[j, 0], every),
        m.Monomial: lambda p, a: sp.Product(p[j, 0] ** a[j, 0], every),
        m.MultiBeta: lambda a: sp.Product(sp.gamma(a[j, 0]), every) / sp.gamma(sp.Sum(a[j, 0], every)),
        m.Arrangements: lambda x: sp.factorial(sp.Sum(x[j, 0], every)) / sp.Product(sp.factorial(x[j, 0]), every),
        m.MultiGamma: lambda a, d: sp.pi ** (d * (d - 1) / 4) * sp.Product(sp.gamma(a - j / 2), (j, 0, d - 1)),
    }[kind](*parts)


def _block(e: Any, height: Expr, width: Expr) -> Any:
    return e if e.is_Matrix else sp.ZeroMatrix(height, width) if e == 0 else sp.ImmutableMatrix([[e]])


def _as_entry(product: Expr, give: Callable[[Expr], Any]) -> Any:
    """SymPy counts from 0."""
    first, *rest = m.chain_of(m.split_term(product)[1])
    if type(row := m.transpose(first)) is not m.OneHot or not rest:
        return None
    column = rest.pop().args[0] if type(rest[-1]) is m.OneHot else ONE
    return MatrixElement(give(m.dot(node(m.Eye, m.rows(row)), *rest)), give(row.args[0]) - 1, give(column) - 1)


def _sliced(chain: tuple[Expr, ...], give: Callable[[Expr], Any]) -> list[Any]:
    """The factors of a product, with each block as a slice."""
    found = []
    for above, inner, beside in blocks_in(chain):
        ends = [(give(p.args[0]) - 1, give(p.args[-2])) if p else slice(None) for p in (above, beside)]
        found.append(sp.MatrixSlice(give(inner), *ends) if above or beside else give(inner))
    return found


def _over_sample(e: Expr, give: Callable[[Expr], Any]) -> Any:
    """Σ xᵢ is Xᵀ1, and Σ (xᵢ - c)(xᵢ - c)ᵀ is RᵀR for R = X - 1cᵀ. Any other sum is taken entry by entry."""
    body, (i, lo, hi) = e.args
    members = list({s for s in walk(body) if s.is_Indexed}) or [ONE] * 2
    member, count = members[0], give(sub(hi, sub(lo, ONE)))
    is_scatter = type(body) is m.Dot and body == m.outer(body.args[0])
    if (
        len(members) > 1
        or member.indices != (i,)
        or m.shape(member) != (m.rows(body), ONE)
        or not (body == member or is_scatter)
    ):
        own, j, k = sp.symbols("i j k", cls=sp.Dummy, integer=True)
        entry = sp.Sum(give(subs(body, {i: own}))[j, k], (own, give(lo), give(hi)))
        return sp.FunctionMatrix(*map(give, m.shape(e) or ()), sp.Lambda((j, k), entry))
    table, ones = sp.MatrixSymbol(member.args[0].name, count, give(m.rows(member))), sp.OneMatrix(count, 1)
    if body == member:
        return table.T * ones
    slope, shift = affine(body.args[0], member) or (ONE, ZERO)
    sign = ONE if type(slope) is m.Eye else MINUS_ONE
    residuals = table if shift is ZERO else sp.MatAdd(table, sign * ones * give(shift).T)
    return sp.MatMul(sp.Transpose(residuals), residuals)
