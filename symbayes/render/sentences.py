"""Words with formulas in them."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import walk
from symbayes.distributions.family import Distribution
from symbayes.render import functions
from symbayes.render.boxes import Box
from symbayes.render.layout import Layout
from symbayes.render.page import Inline
from symbayes.steps.display import Seen, Term
from symbayes.steps.step import Distributed, Listing, Maximum, Stated, Step, Text


def formulas(x: object) -> Iterator[Expr]:
    """Every formula that is shown in an item or a value, those in labels included."""
    if isinstance(x, sp.Expr):
        yield x
        for part in walk(x):
            if isinstance(part, Term):
                yield from formulas((part.label.args, part.label.given))
            elif isinstance(part, Seen):
                yield from formulas(part.label)
    elif isinstance(x, Distribution):
        yield from formulas((x.parameters, x.parts))
    elif isinstance(x, (Distributed, Stated)) and x.law:
        yield from formulas(x.law)
    elif isinstance(x, Maximum):
        yield from formulas([name.value for _, name in x.estimates])
    elif isinstance(x, Step):
        yield from formulas((None if x.continues else x.left, x.right, x.reason))
    elif isinstance(x, (tuple, list)):
        for part in x:
            yield from formulas(part)


def sentence(layout: Layout, text: Text) -> Inline:
    pieces, found = text.words.split("{}"), list[str | Box]()
    for words, x in zip(pieces, (*text.values, None)):
        found += [words, *_inline(layout, x)]
    return tuple(part for part in found if part != "")


def _inline(layout: Layout, x: object) -> Inline:
    if x is None or isinstance(x, Text):
        return sentence(layout, x) if x else ()
    if isinstance(x, str | Box):
        return (x,)
    if isinstance(x, Listing):
        bounds = functions.relations(layout, [part for part in x if isinstance(part, Relation)])
        parts = [*[_inline(layout, part) for part in x if not isinstance(part, Relation)], *[(box,) for box in bounds]]
        glue = ["", *[", "] * (len(parts) - 2), " and "]
        return tuple(piece for before, part in zip(glue, parts) for piece in (before, *part))
    return (functions.value(layout, x),)
