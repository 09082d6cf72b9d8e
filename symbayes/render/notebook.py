"""What is no derivation, as a notebook shows it."""

from __future__ import annotations

from symbayes.algebra.conversion import Symbols
from symbayes.distributions.family import Distribution
from symbayes.render import markdown
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.sentences import sentence
from symbayes.render.style import Style
from symbayes.steps.step import Span, Text, say


def shown(distribution: Distribution) -> str:
    own = distribution.map(Symbols().take)
    spans = [Span(*plate, True) for plate in own.plates]
    return in_markdown(say("{}, independently for {}", own, spans) if spans else say("{}", own))


def in_markdown(text: Text) -> str:
    return markdown.prose(sentence(Layout(Notation(Style())), text))
