"""What a call of `verify` assumes about distributions."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from symbayes.errors import ModelError
from symbayes.notes.context import conventional
from symbayes.notes.laws import by_its_law, is_family, law_key
from symbayes.notes.letters import head_of, variable_of
from symbayes.notes.meaning import Meaning, Reading
from symbayes.syntax.chains import split
from symbayes.syntax.decoration import cleaned
from symbayes.syntax.letters import GREEK
from symbayes.syntax.mathematics import parse
from symbayes.syntax.tex import tokens
from symbayes.syntax.tree import Node, Unreadable

# A named parameter, as the variance or the rate that a family is read with.
_AS_USUAL = {"var": "{}", "rate": "{}", "sd": "({})^2", "precision": "1/({})", "scale": "1/({})"}


class AboutChance:
    """`independent`, `iid`, `partition`, and such as `X ~ Poisson(m)`. The `others` include what those families need."""

    def __init__(self, assume: Any) -> None:
        self.words, self.laws, self.others = "", dict[str, Node](), []
        for item in assume if isinstance(assume, (list, tuple, set)) else [assume] * (assume is not None):
            if isinstance(item, str) and item.strip() in ("independent", "iid", "partition"):
                self.words += f" {item}"
            elif isinstance(item, str) and re.search(r"\\sim\b|[~∼]", item):
                self._learn(item)
            else:
                self.others.append(item)

    def _learn(self, item: str) -> None:
        text = re.sub(
            r"\b(var|rate|sd|precision|scale) *=([^,()]+)(?=\)\s*$)", lambda m: _AS_USUAL[m[1]].format(m[2]), item
        )
        text = re.sub(r"(?<![\\A-Za-z])[a-z]{2,}", lambda m: "\\" * (m[0] in GREEK) + m[0], text.replace("~", "∼"))
        variable, *rest = split(cleaned(tokens(text)), r"\sim")
        with contextlib.suppress(Unreadable):
            is_plain = (
                "=" not in text
                and not re.search(r"\(.*(?<![\\A-Za-z])[a-z]{3}", text)
                and not ("scale" in item and "Inv" in item)
            )
            if len(rest) == 1 and is_plain and is_family(family := parse(rest[0], Reading().choose)):
                self.laws[law_key(variable)] = family
                self.others += _needs(family)
                return
        raise ModelError(f"the assumption `{item}` is not understood; write one such as `X ~ Gamma(a, rate=b)`")

    def define(self, tree: Node, meaning: Meaning) -> Node | None:
        return by_its_law(tree, self.laws.get) or conventional(tree, meaning)


def _needs(family: Node) -> list[str]:
    """The ranges of those parameters that are letters, or the reciprocals or squares of letters."""
    name = head_of(family).lower()
    letters = [variable_of(a.args[1] if a.kind == "divide" else a) for a in family.args[2:]]
    if name.startswith("u"):
        return [f"{letters[0].text} < {letters[-1].text}"] if letters[0] and letters[-1] else []
    needs = [f"{x.text} > 0" for x in letters[name.startswith("n") :] if x]
    if name.startswith(("bin", "ber")):
        needs += [f"{x.text} < 1" for x in letters[-1:] if x] + [f"integer({x.text})" for x in letters[:-1] if x]
    return needs
