"""The numbers in a data file's cells, with a decimal point or a decimal comma. No cell is an expression."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable

from symbayes.errors import ModelError

MISSING = re.compile(r"(?i)|[-–—.?]+|n\.?/?a\.?|<na>|nan|nil|null|none|missing|#n/a|#nv")
_MINUS = str.maketrans("−–", "--")
_GAPS = " \u00a0\u2009\u202f'’"  # between thousands, whatever the decimal mark
_OTHER = {".": ",", ",": "."}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GAPS) for mark, other in _OTHER.items()}
_NUMERAL = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}


def _number(cell: str, mark: str) -> float | None:
    cell = cell.translate(_MINUS)
    if not _NUMERAL[mark].fullmatch(cell):
        return None
    value = float(cell.translate(_PLAIN[mark]))
    return value if math.isfinite(value) else None


def _reading(cells: list[str], mark: str) -> list[float]:
    """The numbers, up to the first cell that is not one."""
    text = "".join(cells)
    if _OTHER[mark] not in text and "_" not in text:  # the usual file, many times faster
        with contextlib.suppress(ValueError):
            found = [float(cell.replace(mark, ".").replace("−", "-")) for cell in cells]
            if all(map(math.isfinite, found)):
                return found
    found = []
    for cell in cells:
        if (value := _number(cell, mark)) is None:
            break
        found.append(value)
    return found


def numbers_in(cells: list[str], delimiter: str, place: Callable[[int], str]) -> list[float]:
    """One decimal mark serves all the cells. `place` says where the cell with a given index is."""
    usual = "," if delimiter == ";" else "."
    first = _reading(cells, usual)
    if len(first) == len(cells) and _OTHER[usual] not in "".join(cells):
        return first
    second = _reading(cells, _OTHER[usual])
    best = max(first, second, key=len)
    if len(best) < len(cells):
        raise ModelError(f"{place(len(best))}: {_fault(cells[len(best)])}")
    if len(first) == len(second):
        k = next(k for k, cell in enumerate(cells) if _OTHER[usual] in cell)
        raise ModelError(
            f"{place(k)}: `{cells[k]}` is ambiguous: it may be {second[k]:g} or {first[k]:.0f}; "
            "save the numbers without thousands separators, or with one more decimal"
        )
    return best


def _fault(cell: str) -> str:
    if MISSING.fullmatch(cell):
        return f"the value is missing{f' (`{cell}`)' * bool(cell)}; fill it in, or delete the row"
    if any(_number(cell, mark) is not None for mark in _OTHER):
        return f"`{cell}` has another decimal mark than the numbers before it; use one mark throughout"
    return f"`{cell[:40]}` is not a number; write one such as 12, -0.5 or 1.5e3"
