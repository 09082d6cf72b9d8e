"""NumPy for vectors and matrices, and for stacks of them."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Dot, Eye, Listed, Ones, columns, component, rows, shape
from symbayes.algebra.multilinear import opened_form
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.pieces import equal
from symbayes.algebra.plates import Plate
from symbayes.algebra.relations import holds
from symbayes.algebra.trees import node
from symbayes.algorithms.arrays import ATOM, Axis, Code, all_axes, contracted, joined, shape_code
from symbayes.algorithms.indexing import Indexer, Scope


class MatrixWriter(Indexer):
    """Each kind of node has a method of its name."""

    def matrix(self, e: Expr, scope: Scope, axes: Sequence[Axis] | None = None) -> Code:
        """With its rows and columns last, as NumPy has a stack of matrices; and with all the `axes` before them."""
        found = self.code(e, scope)
        own = [a for a in (found.row, found.column) if a]
        return found.filled([*([a for a in found.axes if a not in own] if axes is None else axes), *own])

    def _flip(self, e: Expr, scope: Scope) -> Code:
        found = self.code(e.args[0], scope)
        return found._replace(row=found.column, column=found.row)

    def _dot(self, e: Expr, scope: Scope) -> Code:
        """From the right, so that what is carried along is thin."""
        *rest, found = [self.code(a, scope) for a in e.args if type(a) is not Eye] or [self.code(e.args[0], scope)]
        for left in reversed(rest):
            right = found.renamed({found.row: left.column})
            found = contracted([left, right], [left.column] if left.column else [])._replace(
                row=left.row, column=found.column
            )
        return found

    def _sole(self, e: Expr, scope: Scope) -> Code:
        vector, j = component(e) or (ZERO, ZERO)
        if (
            (vector.is_Symbol or vector.is_Indexed or isinstance(vector, Name))
            and rows(vector) is not ONE
            and columns(vector) is ONE
        ):
            stored, indices = self.stored(vector, scope)
            return self.member(stored, (*indices, j), scope)
        return self._dot(node(Dot, *opened_form(e)), scope)

    def _quad(self, e: Expr, scope: Scope) -> Code:
        u = self.code(e.args[0], scope)
        weighted = u if type(e.args[1]) is Eye else self._dot(node(Dot, *e.args[::-1]), scope)
        return contracted([u, weighted.renamed({weighted.row: u.row})], [u.row] if u.row else [])

    _total = _sole

    def _trace(self, e: Expr, scope: Scope) -> Code:
        a, b = (self.code(part, scope) for part in e.args)
        return contracted([a, b.renamed({b.row: a.column, b.column: a.row})], [x for x in (a.row, a.column) if x])

    def _inverse(self, e: Expr, scope: Scope) -> Code:
        a = self.matrix(e.args[0], scope)
        return a._replace(text=f"np.linalg.inv({a.text})", binding=ATOM) if a.row else joined("/", Code("1"), a)

    def _det(self, e: Expr, scope: Scope) -> Code:
        a = self.matrix(e.args[0], scope)
        return Code(f"np.linalg.det({a.text})", a.axes[:-2]) if a.row else a

    def _array(self, text: str, e: Expr) -> Code:
        """A matrix that has no index; `text` has a place for its shape."""
        row, column = (None if n is ONE else self.axis(n, {}, True) for n in shape(e) or ())
        axes = tuple(a for a in (row, column) if a)
        return Code(text.format(shape_code(axes) if axes else "()"), axes, ATOM, row, column)

    def _eye(self, e: Expr, scope: Scope) -> Code:
        return self._array(f"np.eye({self.code(rows(e), {}).text})" if rows(e) is not ONE else "1", e)

    def _ones(self, e: Expr, scope: Scope) -> Code:
        return self._array("np.ones({})" if type(e) is Ones else "np.zeros({})", e)

    _zeros = _ones

    def _pick(self, e: Expr, scope: Scope) -> Code:
        lo, hi, size = (self.code(a, {}).text for a in (sub(e.args[0], ONE), *e.args[1:]))
        return self._array(f"np.eye({size})[{lo}:{hi}].reshape({{}})", e)

    def _listed(self, e: Expr, scope: Scope) -> Code:
        inner, (axis,) = self.over([Plate(*e.args[1])], scope)
        found = self.code(e.args[0], inner)
        return found.filled([*[a for a in found.axes if a is not axis], axis])._replace(row=axis)

    def _onehot(self, e: Expr, scope: Scope) -> Code:
        k = sp.Dummy("k")
        return self._listed(node(Listed, holds(equal([k], [e.args[0]])), node(sp.Tuple, k, ONE, e.args[1])), scope)

    def _diag(self, e: Expr, scope: Scope) -> Code:
        return joined("*", self.code(e.args[0], scope), self._eye(node(Eye, rows(e)), scope))

    def _entries(self, e: Expr, scope: Scope) -> Code:
        cells = [self.code(x, scope) for row in e.args for x in row]
        axes, own = all_axes(cells), self._array("", e)
        stack = f"np.stack([{', '.join(cell.filled(axes).text for cell in cells)}], axis=-1)"
        return own._replace(
            text=stack
            + f".reshape({shape_code([*axes, *own.axes]) if axes or own.axes else '()'})" * (len(own.axes) != 1),
            axes=(*axes, *own.axes),
        )
