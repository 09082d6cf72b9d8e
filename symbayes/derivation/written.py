"""An answer as a student writes it: `E[θ | y] = … = …`, `θ | y ∼ …`, `∝ …`, an interval, a rounded number."""

from __future__ import annotations

import itertools
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

_SIGN = re.compile(r"(?<![<>!=])=(?!=)|[≈∝∼~]|\\(?:approx|propto|sim)(?![a-zA-Z])")
_WRAPPED = re.compile(r"\$+(.*?)\$+|\\\[(.*)\\\]|\\\((.*)\\\)|\\boxed\{(.*)\}", re.DOTALL)
_NAMES = (
    r"(?:[^\W\d]+|\\[a-zA-Z]+)(?:_\w)?\s*(?:\([\w\\, ]+\))?",  # a word, or such as I(p)
    r".*(?:\||\\mid|\\(?:wide)?hat|_hat|\u0302).*",
    r"(?:\\\w+\{)?(?:E|Var|P|Pr)\}?\s*(?:\\left)?[(\[].*",
)
_NAME = re.compile("|".join(_NAMES), re.DOTALL)
_LESS = re.compile(r"[<≤]=?|\\leq?(?![a-zA-Z])")
_ORDER = re.compile(r"[<>≤≥]|\\[lg]eq?\b")
_CLAUSE = re.compile(r"(?:(?<!\\)[,;]\s*)?(?:\\text\{\s*(?:for|if)\s*\}|\b(?:for|if)\b)|(?<!\\)[,;]")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_DECIMAL = re.compile(r"(?<![\w.])\d*\.\d+(?:[eE][-+]?\d+)?|^\d{3,}$")
_PERCENT = re.compile(r"(\d+(?:\.\d+)?)\s*\\?%")
MOST_ROUNDED = 4  # numbers in one formula


class Written(NamedTuple):
    text: str
    proportional: bool = False
    span: str = ""  # the range that it is said to hold on


def _outermost(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    depths = list(itertools.accumulate((c in "([{") - (c in ")]}") for c in text))
    return [match for match in pattern.finditer(text) if not depths[match.start()]]


def split(text: str) -> list[str]:
    """At the commas outside brackets."""
    cuts = [-1, *[match.start() for match in _outermost(text, re.compile(r"(?<!\\)[,;]"))], len(text)]
    return [text[a + 1 : b] for a, b in itertools.pairwise(cuts)]


def formulas_in(text: str) -> list[Written]:
    """Each side of a chain, but for a name that it starts with."""
    text = re.sub(r"^(?:about|approx\w*\.?|roughly)\s+", "", text.strip().rstrip("."))
    if wrapped := _WRAPPED.fullmatch(text):
        return formulas_in(next(group for group in wrapped.groups() if group is not None))
    text = re.sub(r"\bmean\(([A-Za-z])\)", r"\1_bar", text)
    text = _PERCENT.sub(lambda match: f"{Decimal(match[1]).scaleb(-2):f}", text)
    span = ""
    if (cuts := _outermost(text, _CLAUSE)) and _ORDER.search(text[cuts[-1].end() :]):
        text, span = text[: cuts[-1].start()], text[cuts[-1].end() :]
    signs = _outermost(text, _SIGN)
    ends = zip([0, *[sign.end() for sign in signs]], [*[sign.start() for sign in signs], len(text)])
    kernels = itertools.accumulate([False, *[sign[0] in ("∝", r"\propto") for sign in signs]], max)
    sides = [Written(text[a:b].strip(" &\n"), proportional, span) for (a, b), proportional in zip(ends, kernels)]
    return sides[bool(signs) and (not sides[0].text or bool(_NAME.fullmatch(sides[0].text))) :]


def listed(text: str) -> list[str]:
    """The parts of `(a, b)` `a, b`, `c ± r` or `a < θ < b`."""
    if len(sides := _LESS.split(text)) == 3:
        return [side.strip() for side in sides[::2]]
    if len(sides := re.split(r"±|\+/?-|\\pm(?![a-zA-Z])", text)) == 2:
        return [f"{sides[0]} {sign} ({sides[1].strip()})" for sign in "-+"]
    parts = split(text)
    inside = re.fullmatch(r"(?:\\left)?[(\[](.*?)(?:\\right)?[)\]]", text, re.DOTALL)
    return split(inside[1]) if len(parts) == 1 and inside else parts


def as_latex(text: str) -> str:
    """What is typed with Σ, `sum(y)`, or a bar over a letter."""
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda match: f"^{{{match[0].translate(_RAISED)}}}", text)
    text = re.sub(r"√\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}", text)
    text = re.sub(r"\^\(([^()]*)\)", r"^{\1}", re.sub(r"(?<![\\\w{])(exp|log|ln)(?=\()", r"\\\1", text))
    text = re.sub(r"([^\W\d])\u0304", r" \\bar{\1}", unicodedata.normalize("NFD", text))
    text = re.sub(r"(?<![\\\w])([A-Za-z])_bar\b", r" \\bar{\1}", text)
    return re.sub(
        r"(?:[Σ∑]\s*([A-Za-z])(?:_i|ᵢ|\[i\])?|(?<![\\\w])sum\(([A-Za-z])(?:_i|\[i\])?\))", r" (\\sum \1\2_i)", text
    )


def abbreviates(short: str, name: str) -> bool:
    """As Ga, IG and Be do: it starts alike, and its letters come in that order."""
    return (
        short[:1] == name[:1] and re.fullmatch(".*".join(map(re.escape, short)) + ".*", name, re.IGNORECASE) is not None
    )


def unrounded(text: str) -> list[str]:
    """With each decimal at either end of what rounds to it."""
    if not 0 < len(found := _DECIMAL.findall(text)) <= MOST_ROUNDED:
        return []
    halves = [Decimal(5).scaleb(int(Decimal(x).as_tuple().exponent) - 1) for x in found]
    choices = itertools.product(*[(Decimal(x) - half, Decimal(x) + half) for x, half in zip(found, halves)])
    first, *rest = _DECIMAL.split(text)
    return [first + "".join(f"{x:f}{after}" for x, after in zip(ends, rest)) for ends in choices]


def is_coarse(text: str) -> bool:
    """Whether some decimal in it has only one significant digit."""
    return any(len(Decimal(x).as_tuple().digits) < 2 for x in _DECIMAL.findall(text))
