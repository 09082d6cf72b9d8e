"""The numbers of one variant of a sheet: constants drawn from ranges, and data drawn from the model."""

from __future__ import annotations

import argparse
import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free_in, unindexed
from symbayes.derivation.derivation import Derivation
from symbayes.documents import request, values
from symbayes.errors import ModelError, SymbayesError
from symbayes.model import Model
from symbayes.syntax.letters import key_of

MOST_TRIES = 50  # at data for which the questions have answers


class Dealer:
    """Blocks on one model share their numbers, until one of them gives others."""

    def __init__(self, seed: Sequence[int], folder: Path) -> None:
        self.seed, self.folder, self.count = seed, folder, 0
        self.model: Model | None = None
        self.numbers: dict[str, Any] = {}

    def dealt(self, derivations: list[Derivation], model: Model | None, given: argparse.Namespace) -> list[Derivation]:
        if model is self.model and self.count and not (given.draw or given.values or given.data):
            return _examples(derivations, self.numbers, given.digits)
        self.model, self.count = model, self.count + 1
        rng, fixed = (
            np.random.default_rng([*self.seed, self.count]),
            values.from_pairs(given.values, model, self.folder),
        )
        fixed |= values.from_data_file(given.data, model, self.folder, fixed)
        for tries in itertools.count(1):
            numbers = fixed | {name: _from_range(text, name, rng) for name, text in given.draw}
            for name, text in given.draw:
                if (count := _members(derivations[0], name, numbers)) is not None:
                    numbers[name] = [_from_range(text, name, rng) for _ in range(count)]
            try:
                drawn = model.simulate(numbers, seed=rng) if model else {}
                self.numbers = numbers | {name: _as_measured(x) for name, x in drawn.items()}
                return _examples(derivations, self.numbers, given.digits)
            except SymbayesError:
                if tries == MOST_TRIES:
                    raise
        raise AssertionError


def _members(d: Derivation, name: str, numbers: dict[str, Any]) -> int | None:
    """How many values a covariate needs."""
    plates = d.setting.space.ranges.get(d.evaluator.reader.symbol(name), ())
    count = plates[0].count if len(plates) == 1 else None
    return count and (int(count) if count.is_Integer else int(numbers.get(key_of(count), 0)) or None)


def _examples(derivations: list[Derivation], numbers: dict[str, Any], digits: int | None) -> list[Derivation]:
    """The true value of what a question treats as unknown stays hidden, unless the answer is a function of it."""
    found = []
    for d in derivations:
        hidden = set(map(unindexed, d.setting.unknowns))
        hidden -= set() if d.answer.variables else free_in(map(unfold, d.answer.expressions()))
        known = {name: x for name, x in numbers.items() if d.evaluator.reader.symbol(name) not in hidden}
        found += request.worked([d], known, (), digits)
    return found


def _from_range(text: str, name: str, rng: np.random.Generator) -> float:
    """`2..5`, `0.5..2.0` in steps of its last decimal, or one of `1|2|4`."""
    if match := re.fullmatch(r"([-−]?\d+(?:\.(\d+))?)\.\.([-−]?\d+(?:\.(\d+))?)", text):
        scale = 10 ** max(len(match[k] or "") for k in (2, 4))
        lo, hi = (round(float(match[k].replace("−", "-")) * scale) for k in (1, 3))
        if lo <= hi < 10**15 + lo:
            return int(rng.integers(lo, hi + 1)) / scale
    elif "|" in text:
        return float(rng.choice([values.typed_number(choice, name) for choice in text.split("|")]))
    raise ModelError(
        f"`{name}={text}` is no range; write one that runs upwards, as 2..5 or 0.5..2.0, or choices, as 1|2|4"
    )


def _as_measured(x: Any) -> Any:
    """To two digits of the spread, and more if a value would be rounded to 0 or 1 from between the two."""
    if isinstance(x, list):
        return list(map(_as_measured, x))
    a = np.asarray(x)
    if a.dtype.kind == "i" or not a.size or a.ndim and np.allclose(a.sum(axis=-1), 1):  # shares have to add up
        return x
    spread = np.subtract(*np.percentile(a, [84, 16])) / 2 or np.abs(a).max() / 10 or 1
    ends = [0.0, 1.0] if a.min() > 0 and a.max() < 1 else [0.0] if a.min() > 0 else []
    rounded = np.round(a, first := 1 - math.floor(math.log10(spread)))
    for digits in range(first + 1, first + 20):
        rounded = np.where(np.isin(rounded, ends), np.round(a, digits), rounded)
    return np.where(np.isin(rounded, ends), a, rounded).tolist()
