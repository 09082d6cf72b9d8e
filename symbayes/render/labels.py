"""The numbers and labels of results, which are the same in every format."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from symbayes.render.page import Block, Display
from symbayes.render.style import Style


class Mark(NamedTuple):
    """`chosen` tells a label of the author's from one that was made up."""

    number: int
    label: str
    chosen: bool


Marks = Iterator[Mark] | None  # one for each result, in order; None where results are not numbered


def safe(label: str) -> str:
    """A label that TeX and HTML both take. Letters of other alphabets are kept apart by their codes."""
    coded = re.sub(r"(?![\0-\x7f])\w", lambda letter: f"u{ord(letter[0]):04x}", label)
    return re.sub(r"[^A-Za-z0-9:.-]+", "-", coded)


def quarto_label(label: str) -> str:
    """`eq-coin-1` for `coin:1`, to which `@eq-coin-1` refers."""
    return "eq-" + re.sub(r"[:.]", "-", label)


class Numbering:
    """One for each file, so that no number and no label comes twice in it."""

    def __init__(self, salt: str = "") -> None:
        self.salt, self.numbers = salt, dict[str, int]()

    def marks(self, blocks: list[Block], style: Style) -> Marks:
        """Without a prefix from the author, labels are made from the content, so that those of two files differ."""
        if not style.numbered:
            return None
        prefix = safe(style.label) or "sb:" + hashlib.sha256(ascii((self.salt, blocks)).encode()).hexdigest()[:8]
        results = [line for block in blocks if isinstance(block, Display) for line in block.lines if line.boxed]
        return iter([self._mark(prefix, bool(style.label)) for _ in results])

    def _mark(self, prefix: str, chosen: bool) -> Mark:
        label = next(label for k in itertools.count(1) if (label := f"{prefix}:{k}") not in self.numbers)
        self.numbers[label] = len(self.numbers) + 1
        return Mark(self.numbers[label], label, chosen)
