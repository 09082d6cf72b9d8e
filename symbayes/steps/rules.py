"""The rules that many derivations use. A kernel's rule is in its own entry in `calculus`."""

from __future__ import annotations

from collections.abc import Iterable

from symbayes.algebra.nodes import Expr
from symbayes.steps.step import Rule, Text, say

BAYES = Rule("Bayes' rule")
TOTAL_PROBABILITY = Rule("total probability")
INDEPENDENCE = Rule("independence")
LINEARITY = Rule("linearity")
DEFINITION = Rule("definition")
INSERT = Rule("insert", routine=True)
INSERT_DENSITIES = Rule("insert the densities")
SIMPLIFY = Rule("simplify", routine=True)
DIFFERENTIATE = Rule("differentiate")
DIFFERENTIATE_AGAIN = Rule("differentiate again")
DROP_CONSTANTS = Rule("drop the constants")
TAKE_LOGARITHMS = Rule("take logarithms")
COMPLETING = Rule("complete the square")
KNOWN = Rule("it is known")
SHORTCUT = Rule("the shortcut formula")
OVER_THE_EVENT = Rule("total over the event")


ROUTINE = Rule("algebra", Text(""), routine=True)  # a line that a slide does without


def collecting(t: Expr, words: str = "collect the factors in {}") -> Rule:
    return Rule("collect the factors", say(words, t), routine=True)


def inserting(names: Iterable[Expr]) -> Rule:
    return INSERT.saying("insert {}", list(names))
