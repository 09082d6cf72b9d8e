"""The numbers of `--set` and `--data`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from symbayes.algebra.facts import Facts
from symbayes.documents.tables import DataFile
from symbayes.errors import ModelError
from symbayes.model import Model
from symbayes.numeric.space import Space
from symbayes.probability.setting import Setting
from symbayes.syntax.expressions import read
from symbayes.syntax.letters import key_of


def column_names(model: Model | None) -> set[str]:
    """The model's names that take one column of numbers: those with one index, and vectors."""
    space = Setting.of(model._joint).space if model else Space(Facts())
    return {key_of(s) for s in space.symbols if sum(n != 1 for n in space.dimensions(s)) == 1}


def typed_number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        value = read(text)
        if value.free_symbols:
            raise ModelError(f"`{name}` must be a number, not `{text[:40]}`") from None
        return float(value)


def _typed(text: str, name: str) -> Any:
    rows = [row for row in text.strip("[]").split(";") if row.strip()]
    table = [[typed_number(cell, name) for cell in re.split(r"[,\s]+", row) if cell] for row in rows]
    flat = [x for row in table for x in row]
    if len(flat) > len(table) > 1:
        return table
    return flat if text[0] == "[" or len(flat) != 1 else flat[0]


def from_pairs(pairs: Iterable[tuple[str, str]], model: Model | None, folder: Path) -> dict[str, Any]:
    """`3`, `1/2`, a sample `2,0,5`, a matrix `1,0;0,1`, or `@file`, whose rows are observations."""
    flat = column_names(model)
    return {
        name: DataFile(folder / text[1:]).array(key_of(name), key_of(name) in flat)
        if text[0] == "@"
        else _typed(text, name)
        for name, text in pairs
    }


def from_data_file(file: str | None, model: Model | None, folder: Path, given: Iterable[str]) -> dict[str, Any]:
    """A column for each of the model's indexed names that the file has, and that is not `given` otherwise."""
    if file is None:
        return {}
    names = column_names(model) - set(map(key_of, given))
    if not names:
        raise ModelError(f"{file} is not needed: `--data` is for indexed names, such as y[i], that `--set` leaves out")
    return DataFile(folder / file).columns(names)
