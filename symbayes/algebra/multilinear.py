"""Multiplying matrices out, which brings components, blocks, traces and forms such as aᵀx to one shape."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import CONSTRUCTORS, OPENERS, add, div, mul, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.functions import is_at
from symbayes.algebra.matrices import (
    Diag,
    Dot,
    Entries,
    Eye,
    Flip,
    Inverse,
    Kron,
    Listed,
    OneHot,
    Ones,
    Pick,
    Quad,
    Sole,
    Total,
    Trace,
    Vec,
    chain_of,
    columns,
    component,
    determinant,
    dot,
    entry_sum,
    quad,
    rows,
    scalar_part,
    shape,
    shape_in_words,
    split_term,
    trace,
    transpose,
    written_matrix,
)
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.polynomial import collect, expand, is_zero, together
from symbayes.algebra.relations import Relation, less
from symbayes.algebra.substitute import put, rebuild
from symbayes.algebra.trees import base_exponent, depends, factors, free, memo, node, order, size, terms, walk
from symbayes.errors import ModelError

Cells = list[list[Expr]]
MOST_INVERTED = 3  # rows of a written matrix whose inverse is written too


def by_matrix(e: Expr) -> dict[Expr, Expr]:
    """The scalar that multiplies each matrix in a sum."""
    found: dict[Expr, Expr] = {}
    for c, matrix in (split_term(term) for term in terms(e) if term is not ZERO):
        found[matrix] = add(found.get(matrix, ZERO), c)
    return {matrix: c for matrix, c in found.items() if not is_zero(c)}


def by_scalars(e: Expr, t: Expr) -> dict[Expr, Expr]:
    """The same, for a number too, and with the number `t` taken out of any matrix that is written out."""
    if not shape(e):
        return {ONE: e}
    parts = []
    for matrix, c in by_matrix(multiplied_out(e)).items():
        if type(matrix) is not Entries:
            parts.append(mul(c, matrix))
            continue
        cells = [[collect(x, t) for x in row] for row in matrix.args]
        for statistic in dict.fromkeys(s for row in cells for x in row for s in x):
            parts.append(mul(c, statistic, written_matrix([x.get(statistic, ZERO) for x in row] for row in cells)))
    return by_matrix(add(*parts))


def _gathered(parts: Iterable[Expr]) -> Expr:
    found = by_matrix(add(*parts))
    if len(found) > 1 and any(type(matrix) is Entries for matrix in found):
        written = {matrix: cells for matrix in found if (cells := _cells(matrix))}
        scaled = [[[mul(found[matrix], e) for e in row] for row in cells] for matrix, cells in written.items()]
        found = {matrix: c for matrix, c in found.items() if matrix not in written}
        found[written_matrix([add(*each) for each in zip(*lines)] for lines in zip(*scaled))] = ONE
    return add(*[mul(c, matrix) for matrix, c in found.items()])


@memo
def multiplied_out(e: Expr) -> Expr:
    """A matrix as a sum of scalars times products, in which nothing more cancels. Names stay closed."""
    if not shape(e):
        return e
    if e.is_Add:
        return _gathered(map(multiplied_out, e.args))
    c, matrix = split_term(e)
    if c is not ONE:
        return _gathered(mul(c, term) for term in terms(multiplied_out(matrix)))
    if type(e) is Flip and e.args[0].is_Add:
        return _gathered(multiplied_out(transpose(term)) for term in e.args[0].args)
    if type(e) is Inverse and shape(e) == (ONE, ONE):
        return div(node(Eye, ONE), number(e.args[0]))
    if type(e) is not Dot:
        return e
    for k, part in enumerate(e.args):
        if (opened := multiplied_out(part)) != part or part.is_Add or part.is_Mul:
            return _gathered(multiplied_out(dot(*e.args[:k], term, *e.args[k + 1 :])) for term in terms(opened))
    return _shortened(e.args)


def _shortened(chain: tuple[Expr, ...]) -> Expr:
    """Neighbours that have a plain product are multiplied, and a run that is 1 × 1 is a number."""
    for k, pair in enumerate(itertools.pairwise(chain)):
        if (product := _product(*pair)) is not None:
            return multiplied_out(dot(*chain[:k], product, *chain[k + 2 :]))
    for k, part in enumerate(chain):
        if type(part) is Inverse and type(part.args[0]) is Dot and (found := _undone(chain, k)) is not None:
            return multiplied_out(found)
    for start in (k for k, part in enumerate(chain) if rows(part) is ONE):
        stop = next((k + 1 for k in range(start, len(chain)) if columns(chain[k]) is ONE), start)
        if stop - start > 1:
            return multiplied_out(dot(*chain[:start], _sole(chain[start:stop]), node(Eye, ONE), *chain[stop:]))
    return node(Dot, *chain)


def _undone(chain: tuple[Expr, ...], k: int) -> Expr | None:
    """Beside (A + B)⁻¹, the shortest term A is written as the whole less B, so that what can cancel does."""
    parts = by_matrix(multiplied_out(whole := chain[k].args[0]))
    first = min(parts, key=size, default=ONE)
    own, rest = chain_of(first), add(*[mul(c, m) for m, c in parts.items() if m != first])
    for start, stop in ((k + 1, k + 1 + len(own)), (k - len(own), k)):
        if start >= 0 and chain[start:stop] == own:
            return add(
                *[
                    dot(div(side, parts[first]), *chain[:start], m, *chain[stop:])
                    for side, m in ((ONE, whole), (MINUS_ONE, rest))
                ]
            )
    return None


def _product(a: Expr, b: Expr) -> Expr | None:
    if (a.has(Entries) or b.has(Entries)) and (left := _cells(a)) and (right := _cells(b)):
        return written_matrix([add(*map(mul, row, column)) for column in zip(*right)] for row in left)
    if (found := _selected(a, b)) is not None:
        return found
    found = _selected(transpose(b), transpose(a))
    return None if found is None else transpose(found)


def _selected(a: Expr, b: Expr) -> Expr | None:
    """A product whose right factor only picks or adds up entries of the left one."""
    if type(a) is Diag and type(b) in (Ones, OneHot):
        return a.args[0] if type(b) is Ones else mul(entry(a.args[0], b.args[0]), b)
    if type(a) is Pick and type(b) is Ones:
        return node(Ones, rows(a))
    own, other = _places(a), _places(transpose(b))
    if not (own and other and Pick in (type(a), type(transpose(b)))):
        return None
    if own == other:
        return node(Eye, rows(a))
    gaps = sub(other[0], own[1]), sub(own[0], other[1])
    return ZERO if any(gap.is_Integer and gap > 0 for gap in gaps) else None


def _places(e: Expr) -> tuple[Expr, Expr] | None:
    """The first and the last of the rows that `e` picks."""
    if type(e) is Flip and type(e.args[0]) is OneHot:
        return (e.args[0].args[0],) * 2
    return e.args[:2] if type(e) is Pick else None


def _cells(e: Expr) -> Cells | None:
    """The entries, of a matrix that can be written out."""
    kind, size = type(e), shape(e) or ()
    if kind is Entries:
        return [list(row) for row in e.args]
    if not all(n.is_Integer for n in size):
        return None
    inner = _cells(e.args[0]) if kind in (Flip, Inverse, Diag) else None
    places = [range(1, int(n) + 1) for n in size]
    rule: Callable[[int, int], Expr] | None = None
    if inner and kind is Inverse and len(inner) <= MOST_INVERTED:
        rule = partial(_of_inverse, inner)
    elif inner and kind is not Inverse:
        rule = lambda j, k: inner[k - 1][j - 1] if kind is Flip else inner[j - 1][0] if j == k else ZERO  # noqa: E731
    elif kind in (Eye, Ones):
        rule = lambda j, k: sp.Integer(kind is Ones or j == k)  # noqa: E731
    elif kind in (Pick, OneHot) and e.args[0].is_Integer:
        rule = lambda j, k: sp.Integer(int((k - j + 1 if kind is Pick else j) == e.args[0]))  # noqa: E731
    return rule and [[rule(j, k) for k in places[1]] for j in places[0]]


def _of_inverse(cells: Cells, j: int, k: int) -> Expr:
    minor = [row[: j - 1] + row[j:] for row in cells[: k - 1] + cells[k:]]
    return mul(sp.Integer((-1) ** (j + k)), div(determinant(minor), together(determinant(cells))))


def _as_quadratic_form(chain: tuple[Expr, ...]) -> Expr | None:
    for k in range(len(chain) // 2, 0, -1):
        if transpose(dot(*chain[:k])) == (u := dot(*chain[-k:])):
            k = 1 if type(chain[-1]) is OneHot else k
            return quad(u := dot(*chain[-k:]), dot(node(Eye, rows(u)), *chain[k:-k]))
    return None


def _sole(chain: tuple[Expr, ...]) -> Expr:
    """Of a product and its transpose, the one that reads better stands for both."""
    if type(chain[0]) is Entries and len(chain) == 1:
        return chain[0].args[0][0]
    if len(chain) == 2:
        u, v = transpose(chain[0]), chain[1]
        if Ones in (type(u), type(v)):
            return entry_sum(v if type(u) is Ones else u)
        if {type(u), type(v)} == {OneHot, Listed}:
            (j, _), (f, (k, *_)) = (u.args, v.args) if type(u) is OneHot else (v.args, u.args)
            return put(f, {k: j})
        if type(u) is type(v) is OneHot:
            return is_at(u.args[0], v.args[0])
    both = node(Dot, *chain) if len(chain) > 1 else chain[0], transpose(dot(*chain))
    return _as_quadratic_form(chain) or node(Sole, min(both, key=_awkwardness))


def _awkwardness(e: Expr) -> tuple[Any, ...]:
    first = transpose(chain_of(e)[0])
    flips = sum(type(part) is Flip and columns(part.args[0]) is not ONE for part in chain_of(e))
    return type(first) is not OneHot, type(e) is Flip, flips, not first.is_Indexed, _depth(first), order(e)


def _depth(e: Expr) -> int:
    """Of indices within indices; a covariate such as x[i] goes before b[g[i]]."""
    return 1 + max(map(_depth, e.indices)) if e.is_Indexed else 0


def number(e: Expr) -> Expr:
    """The entry of a 1 × 1 matrix; any other expression as it is. A quadratic form keeps its shape."""
    if shape(e) != (ONE, ONE):
        return e
    if not e.is_Add and (form := _as_quadratic_form(chain_of(split_term(e)[1]))):
        return mul(split_term(e)[0], form)
    return add(
        *[mul(c, ONE if type(m) is Eye else _sole(chain_of(m))) for m, c in by_matrix(multiplied_out(e)).items()]
    )


def as_matrix(e: Expr) -> Expr:
    """A number as a 1 × 1 matrix, which is a product where the number is a form; a matrix as it is."""
    if shape(e) or e is ZERO:
        return e
    if e.is_Add:
        return add(*map(as_matrix, e.args))
    form = next((f for f in factors(e) if type(f) in (Sole, Quad, Total)), ONE)
    return dot(div(e, form), *opened_form(form))


def opened_form(form: Expr) -> tuple[Expr, ...]:
    """The matrices whose product a form is."""
    if type(form) is Quad:
        return transpose(form.args[0]), form.args[1], form.args[0]
    if type(form) is Total:
        return transpose(node(Ones, rows(form.args[0]))), form.args[0]
    return form.args if type(form) is Sole else (node(Eye, ONE),)


def entry(e: Expr, j: Expr, k: Expr | None = None) -> Expr:
    """Counting from 1."""
    return part_of(e, [j] if k is None else [j, k])


def part_of(e: Expr, places: Sequence[Expr | tuple[Expr, Expr]]) -> Expr:
    """For the rows, and then the columns: an index, or the ends of a block."""
    if e is ZERO:
        return ZERO
    if len(places) != 1 + (columns(e) is not ONE) and not (len(places) == 2 and places[1] == ONE):
        raise ModelError(
            f"this is {shape_in_words(e)}, so it takes {'one index' if columns(e) is ONE else 'two indices'}"
        )
    pickers = [
        transpose(node(OneHot, p, n)) if not isinstance(p, tuple) else node(Eye, n) if p == (ONE, n) else node(Pick, *p, n)
        for p, n in zip(places[: 1 + (columns(e) is not ONE)], shape(e) or ())
    ]  # fmt: skip
    for relation in ranges_of_parts(sp.Tuple(*pickers))[0]:
        if relation.expr.is_Number and (relation.expr < 0 or not relation.expr.is_Integer):
            raise ModelError(f"this is outside {shape_in_words(e)}, whose entries count from 1")
    return number(dot(pickers[0], e, *map(transpose, pickers[1:])))


def blocks_in(chain: tuple[Expr, ...]) -> Iterator[tuple[Expr | None, Expr, Expr | None]]:
    """A product as a reader groups it: what picks the rows, the matrix, and what picks the columns."""

    def picker(e: Expr) -> Expr | None:
        return e if type(e) is Pick else e.args[0] if _places(e) else None

    while chain:
        above = picker(chain[0]) if len(chain) > 1 else None
        start = stop = int(above is not None)
        while above and stop + 1 < len(chain) and not (picker(transpose(chain[stop + 1])) or picker(chain[stop + 1])):
            stop += 1
        beside = picker(transpose(chain[stop + 1])) if stop + 1 < len(chain) else None
        stop = stop if beside or columns(chain[stop]) is ONE else start
        yield above, dot(*chain[start : stop + 1]), beside
        chain = chain[stop + 1 + (beside is not None) :]


def ranges_of_parts(e: Expr) -> tuple[list[Relation], list[Expr]]:
    """What the indices of its components and blocks have to meet, and the symbols among them."""
    places = [(ONE, *part.args) for part in walk(e) if type(part) in (Pick, OneHot)]
    needs = [less(a, b, False) for ends in places for a, b in itertools.pairwise(ends)]
    return needs, sorted({s for r in needs for s in free(r.expr) if s.is_Symbol and not shape(s)}, key=order)


def traced(e: Expr) -> Expr:
    """The trace, with whatever cancels once a product is turned round."""
    if not shape(e) or shape(e) == (ONE, ONE):
        return number(e)
    return add(*[mul(c, _trace(chain_of(m))) for m, c in by_matrix(multiplied_out(e)).items()])


def _trace(chain: tuple[Expr, ...]) -> Expr:
    if len(chain) == 1 and (kind := type(chain[0])) in (Diag, Entries):
        return entry_sum(chain[0].args[0]) if kind is Diag else add(*[row[k] for k, row in enumerate(chain[0].args)])
    turns = [chain[k:] + chain[:k] for k in range(len(chain))]
    for turn in turns[1:]:
        if chain_of(product := multiplied_out(dot(*turn))) != turn:
            return traced(product)
    turns += [chain_of(transpose(dot(*turn))) for turn in turns]
    first, *rest = min(turns, key=lambda turn: (sum(type(m) is Flip for m in turn), order(sp.Tuple(*turn))))
    return trace(first, dot(node(Eye, columns(first)), *rest))


def affine(e: Expr, t: Expr) -> tuple[Expr, Expr] | None:
    """(M, c) with e = M·t + c, for a vector t. For a number, M is one row."""
    if t not in free(e):
        return ZERO, e
    if e == t:
        return node(Eye, rows(t)), ZERO
    if isinstance(e, Labelled):
        return affine(e.value, t)
    if e.is_Add:
        parts = [affine(term, t) for term in e.args]
        return None if None in parts else (add(*[p[0] for p in parts if p]), add(*[p[1] for p in parts if p]))
    if type(e) in (Sole, Total):
        product = dot(*opened_form(e))
        inner = affine(product, t) or affine(transpose(product), t)
        return inner and (inner[0], number(inner[1]))
    if type(e) is Dot:
        left, right = dot(*e.args[:-1]), e.args[-1]
    elif e.is_Mul and shape(e) and t in free(split_term(e)[0]):  # (aᵀt)·v is (v·aᵀ)·t
        right, left = split_term(e)
    else:
        left, right = separate(e, [t]) if e.is_Mul else (t, t)
    inner = None if t in free(left) or right == e else affine(right, t)
    return inner and (dot(left, inner[0]), dot(left, inner[1]))


def diagonal(v: Expr) -> Expr:
    if not shape(v) or columns(v) is not ONE:
        raise ModelError(f"`diag` takes a vector, not {shape_in_words(v)}")
    c, vector = scalar_part(v)
    return mul(c, node(Eye, rows(v)) if type(vector) is Ones else node(Diag, vector))


def stacked(e: Expr) -> Expr:
    return e if columns(e) is ONE else node(Vec, e)


def kron(a: Expr, b: Expr) -> Expr:
    if not (shape(a) and shape(b)):
        return mul(a, b)
    (c, a), (d, b) = scalar_part(a), scalar_part(b)
    return mul(c, d, node(Eye, mul(rows(a), rows(b))) if type(a) is type(b) is Eye else node(Kron, a, b))


CONSTRUCTORS.update({Sole: number, Diag: diagonal, Vec: stacked, Kron: kron})


def tidied(e: Expr) -> Expr:
    """With each matrix, form and trace multiplied out wherever that makes it no longer."""
    if shape(e):
        return _shorter(e, multiplied_out(e))
    if type(e) is Quad:
        whole = number(multiplied_out(dot(*opened_form(e))))
        return _shorter(quad(tidied(e.args[0]), tidied(e.args[1])), whole)
    return _shorter(e, traced(dot(*e.args))) if type(e) is Trace else rebuild(e, tidied)


def _shorter(e: Expr, opened: Expr) -> Expr:
    return opened if size(opened) <= size(e) or opened.has(Pick, Entries) and size(opened) <= 2 * size(e) else e


def _opened_square(form: Expr, variables: Collection[Expr]) -> Expr:
    """uᵀAu as a polynomial in the scalars that multiply the terms of u."""
    parts, weight = by_matrix(multiplied_out(form.args[0])), form.args[1]
    if depends(sp.Tuple(weight, *parts), variables):
        return form
    return add(*[mul(c, d, number(dot(transpose(u), weight, v))) for u, c in parts.items() for v, d in parts.items()])


OPENERS[Quad] = _opened_square


def total_of_entries(e: Expr, j: Expr, count: Expr) -> Expr | None:
    """The sum over j of what is at most quadratic in the jth entries of some vectors."""
    found = []
    for c, inner in (separate(term, [j]) for term in terms(expand(e))):
        own = [base for base, k in map(base_exponent, factors(inner)) for _ in range(k if k in (ONE, TWO) else 3)]
        vectors = [(component(part) or [None])[0] for part in own if part is not ONE]
        if None in vectors or len(vectors) > 2:
            return None
        whole = (
            number(dot(transpose(vectors[0]), vectors[1]))
            if vectors[1:]
            else entry_sum(vectors[0])
            if vectors
            else count
        )
        found.append(mul(c, whole))
    return add(*found)
