"""A link that fails under its likeliest reading, and what the rules ask about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import sympy as sp

from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import base_exponent, free, size, walk
from symbayes.notes.letters import Letters, letters_in, names_in, stem, variable_of
from symbayes.notes.link import Claim, Claimed
from symbayes.notes.meaning import Reading
from symbayes.notes.ranges import FAULTS
from symbayes.notes.slips import Kind, Repair, repairs
from symbayes.numeric.integrands import nesting
from symbayes.steps.display import Limit, Slope
from symbayes.syntax.tree import Node, bare, subtrees

MOST_REPAIRS = 400


def is_name(tree: Node) -> bool:
    return bare(tree).kind == "call" or variable_of(tree) is not None


def symbols_in(e: Expr) -> frozenset[Expr]:
    return frozenset(s for s in free(e) if not s.is_Indexed)


def computes(e: Expr) -> bool:
    return any(isinstance(part, (sp.Integral, sp.Sum, sp.Product, Slope, Limit)) for part in walk(e))


def only_scales(s: Expr, parts: Iterable[Expr]) -> bool:
    """Whether one factor is a fixed power of `s`, and the others are free of it."""
    holders = [base_exponent(f) for f in parts if s in free(f)]
    return len(holders) == 1 and holders[0][0] == s and holders[0][1].is_Number


class _AsProportion(Claimed):
    sign = r"\propto"


@dataclass
class Failure:
    """If it is `unfolded`, names stand for what the text defines them as."""

    link: Claimed
    reading: Reading
    claim: Claim
    unfolded: bool

    @cached_property
    def trees(self) -> tuple[Node, Node]:
        return self.link.trees(self.reading)

    @cached_property
    def letters(self) -> list[frozenset[Expr]]:
        return list(map(symbols_in, self.claim.sides))

    @cached_property
    def written(self) -> list[set[str]]:
        """The letters as they stand in the text."""
        return list(map(names_in, self.trees))

    @cached_property
    def bound(self) -> set[str]:
        """The letters of sums and integrals."""
        return Letters(self.trees).bound

    @property
    def has_letters(self) -> bool:
        return any(self.letters)

    @property
    def same_letters(self) -> bool:
        return self.letters[0] == self.letters[1]

    @property
    def keeps_its_letters(self) -> bool:
        """As they are written; x̄ and xᵢ count as one."""
        left, right = (
            {stem(x).removesuffix("_bar") for x in letters_in(tree)} - {"e", "pi", *self.bound} for tree in self.trees
        )
        return left == right or not self.unfolded

    @property
    def is_abstract(self) -> bool:
        return bool(self.claim.meaning.opaque)

    @property
    def is_as_written(self) -> bool:
        """No definition could make a difference to it."""
        return not self.unfolded and self.same_letters

    @property
    def length(self) -> int:
        return sum(1 for tree in self.trees for _ in subtrees(tree))

    @cached_property
    def substituted(self) -> set[str]:
        """The letters for which numbers were put in; those of sums and integrals are not among them."""
        plain = [own - self.bound for own in self.written]
        calls = {
            p.text
            for tree in self.trees
            for p in subtrees(tree)
            if p.kind == "call" and self.link.context.nearest(p.text, self.link.statement)
        }
        return calls.union(*plain)

    def _holds(self, link: Claimed, trees: tuple[Node, Node]) -> bool:
        try:
            claim = link.claim(Reading(self.reading.answers), self.unfolded, trees)
            return bool(claim.holds()) and (claim.meaning.lawful or any(not side.is_Number for side in claim.sides))
        except FAULTS:
            return False

    def holds_as_a_proportion(self) -> bool:
        return self._holds(_AsProportion(self.link.context, self.link.statement, self.link.k), self.trees)

    @cached_property
    def repair(self) -> Repair | None:
        """Fewer are tried where each takes longer."""
        sides = self.claim.sides
        most = min(
            MOST_REPAIRS // (1, 3, 40, 400)[min(3, max(map(nesting, sides)))], 20_000 // sum(map(size, sides), 1)
        )
        tried = repairs(*self.trees, lambda tree, k: not (self.claim.meaning.lawful and _is_fixed(tree, k)))
        return next((r for r in islice(tried, most) if self._holds(self.link, r.sides)), None)

    @property
    def has_a_stray_letter(self) -> bool:
        """Whether the repair replaces a letter that the document uses nowhere else."""
        changed = (self.repair.old, self.repair.new) if self.repair and self.repair.kind is Kind.LETTER else ()
        counts = Counter(token.text.lstrip("\\") for token in self.link.statement.formula.tokens)
        return (
            any(
                self.link.context.places.get(x.text) == {id(self.link.statement.formula)} and counts[x.text] < 4
                for x in changed
            )
            and len(self.written[0] ^ self.written[1]) <= 2
        )


def _is_fixed(tree: Node, k: int) -> bool:
    """The distribution may be that of an earlier example, so a repair leaves operators and limits alone."""
    return tree.kind == "call" or tree.kind in ("sum", "integral") and k > 0
