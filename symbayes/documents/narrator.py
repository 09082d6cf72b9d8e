"""What a file has stated, named and numbered so far."""

from __future__ import annotations

from collections import defaultdict

from symbayes.derivation.derivation import Derivation
from symbayes.documents.formats import Blocks
from symbayes.joint.source import Source
from symbayes.render.compose import Composer
from symbayes.render.labels import Numbering
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Title
from symbayes.render.style import Style


class Narrator:
    """Derivations that follow one another on one model share their set-up and their names."""

    def __init__(self, salt: str = "") -> None:
        self.numbering, self.offered = Numbering(salt), defaultdict[str, set[str]](set)
        self._composer: Composer | None = None
        self._model: object = None
        self._exercises = 0

    def forget(self) -> None:
        """The next derivation starts from its model again."""
        self._composer = None

    def tell(self, derivation: Derivation, style: Style, solution: bool = True, counted: bool = False) -> Blocks:
        """Exercises that are `counted` get numbers."""
        model, composer = _identity(derivation.setting.joint.source), self._composer
        if composer is None or model != self._model or not composer.layout.notation.restyle(style):
            composer = Composer(Layout(Notation(style)))
        composer.style, self._composer, self._model = style, composer, model
        blocks = derivation.blocks(composer, solution)
        if counted and not solution:
            self._exercises += 1
            blocks = [Title(f"Exercise {self._exercises}") if b == Title("Exercise") else b for b in blocks]
        for option, keys in composer.layout.notation.offered.items():
            self.offered[option] |= keys
        return Blocks(blocks, style, self.numbering.marks(blocks, style))


def _identity(source: Source) -> object:
    """A model that is written out a second time is the same model."""
    statements = [(d.symbol, d.distribution) for d in source.declared]
    return (statements, source.observed, source.relations, source.integers) if statements else id(source)
