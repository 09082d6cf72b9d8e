"""Which letters of a formula are vectors and matrices."""

from __future__ import annotations

import re

from symbayes.algebra import matrices as m
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Domain
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import node
from symbayes.notes.meaning import SIZE, Reading
from symbayes.syntax.tree import Node, subtrees

USUALLY_SYMMETRIC = re.compile(r"Sigma|Lambda|Omega|Psi")
_COUNTS = ("n", "d", "p", "k", "m", "N", "D", "K")
_USUALLY_NUMBERS = re.compile(r"(sigma|tau|lambda|kappa|nu|pi|e|g|alpha|gamma|rho|[ijl])(_.*)?")


def is_about_matrices(trees: list[Node], mentioned: bool) -> bool:
    """`mentioned` says whether the document's words speak of matrices or vectors."""
    for part in (part for tree in trees for part in subtrees(tree)):
        if part.kind in ("transpose", "matrix") or (part.kind == "function" and part.text in ("tr", "det", "norm")):
            return True
        inverted = part.kind == "power" and part.args[1].kind == "minus" and part.args[1].args[0].text == "1"
        if mentioned and (inverted or (part.kind, part.text) == ("function", "abs")):
            if any(
                s.kind in ("symbol", "member") and s.text[0].isupper() and s.text not in _COUNTS
                for s in subtrees(part.args[0])
            ):
                return True
    return False


def _letters(tree: Node) -> list[str]:
    if tree.kind in ("symbol", "member"):
        return [tree.text]
    return [
        name
        for part in (
            tree.args[:1]
            if tree.kind == "power" and tree.args[0].text != "e"
            else tree.args[2:]
            if tree.kind == "call"
            else tree.args
        )
        for name in _letters(part)
    ]


def _transposed(tree: Node) -> list[str]:
    """The letters that must be arrays if `tree` is: each term's last factor."""
    if tree.kind in ("symbol", "member"):
        return [tree.text]
    parts = tree.args[-1:] if tree.kind == "multiply" else tree.args if tree.kind in ("add", "group", "minus") else ()
    return [name for part in parts for name in _transposed(part)]


def arrays(trees: list[Node], reading: Reading, known: frozenset[str] = frozenset()) -> dict[str, Expr]:
    """Capitals are matrices, what is transposed is a vector, and a count is the common size.

    A matrix is general or, in another reading, positive definite; `known` are vectors elsewhere in the document.
    """
    every = [part for tree in trees for part in subtrees(tree)]
    vectors = known | {
        name for part in every if part.kind == "transpose" or part.text == "norm" for name in _transposed(part.args[0])
    }
    limits = {
        name for part in every if part.kind in ("sum", "product") for end in part.args[1:] for name in _letters(end)
    }
    found: dict[str, Expr] = {}
    for name in dict.fromkeys(name for tree in trees for name in _letters(tree)):
        if name in limits or (name in _COUNTS and name not in vectors):
            found[name] = SIZE
        elif re.fullmatch(r"I(_.*)?", name):
            found[name] = node(m.Eye, SIZE)
        elif name[0].isupper() and not (name in vectors and reading.choose(("a vector", name), 2)):
            symmetric = USUALLY_SYMMETRIC.match(name) or not (
                re.match("X|Z|Phi", name) or reading.choose("general matrices", 2)
            )
            found[name] = m.Array(name, (SIZE, SIZE), Domain.DEFINITE if symmetric else Domain.REAL)
        elif name in vectors or (
            not _USUALLY_NUMBERS.fullmatch(name) and bool(reading.choose(("a vector", name), 2)) == (name[0] in "acs")
        ):
            found[name] = m.Array(name, (SIZE, ONE))
    return found


def vectors_in(trees: list[Node]) -> frozenset[str]:
    return frozenset(
        name
        for tree in trees
        for part in subtrees(tree)
        if part.kind == "transpose"
        for name in _transposed(part.args[0])
        if name[0].islower()
    )
