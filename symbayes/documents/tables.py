"""Data files: CSV and TSV as spreadsheets save them. Rows count from 1, as a spreadsheet's do."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from symbayes.documents.numerals import MISSING, numbers_in
from symbayes.errors import ModelError
from symbayes.files import read_text
from symbayes.syntax.letters import key_of

MOST_BYTES = 100_000_000
TOP = 100  # lines, in which the header and the delimiter are looked for
DELIMITERS = "\t;, "  # beside the earlier ones, a comma is a decimal mark and a space is padding
_FILLER = '\t;," \r\n'
_WORDS = re.compile(r"[#%(\[\s]*[^\W\d]|.*\s[^\W\d]{3}")
_VALUE = re.compile(r"(?i)inf(inity)?|true|false|#\S+[!?]|[-+−]?[\d.,]+")
_ENDS_IN_NUMBER = re.compile(r".*\s[-+−]?[\d.,]*\d")
_SUMMARY = re.compile(r"(?i)(grand total|totals?|sum|mean|average):?")

Row = tuple[int, tuple[str, ...]]  # its number and its cells


class Header(NamedTuple):
    """The row after which the data begin; it is row 0, with no cells, if they begin at once."""

    row: int
    cells: tuple[str, ...]
    delimiter: str


def _is_text(line: str) -> bool:
    """Whether the line is a title or a header, and not data that begin with a faulty value."""
    first = re.split(r'[\t;,"]', line.strip(_FILLER))[0].strip()
    values = all(MISSING.fullmatch(word) or _VALUE.fullmatch(word) for word in first.split())
    return bool(_WORDS.match(first)) and not values


def _key(cell: str) -> str:
    """The name that a header's cell stands for: `θ`, `theta` and `theta[i]` are one."""
    return key_of(cell) if re.fullmatch(r"[^\[]*(\[\w*\])?", cell) else cell


def _used(header: Header, rows: list[Row], width: int) -> list[int]:
    """The columns between any empty margins, without the row labels of pandas and R, whose header is empty."""
    if len(header.cells) == width > 1 and all(header.cells[1:]):
        return list(range(0 if header.cells[0] else 1, width))
    filled = [k for k in range(width) if any(any(cells[k : k + 1]) for _, cells in rows)] or [0]
    return list(range(filled[0], filled[-1] + 1))


class DataFile:
    def __init__(self, path: Path) -> None:
        self.path, text = path, read_text(path, MOST_BYTES).lstrip("\ufeff")
        self.lines = list(io.StringIO(re.sub(r"(?<! ) +(?![^\r\n])", "", text), newline=""))  # without trailing spaces

    def columns(self, names: Collection[str]) -> dict[str, Any]:
        """The columns that are headed by any of these names. The others may hold anything."""
        header = self._header_with(names)
        if header is None:
            wanted = " or ".join(f"`{name}`" for name in sorted(names))
            raise ModelError(f"{self.path} has no column headed {wanted}; write the model's name, in the same case")
        keys = list(map(_key, header.cells))
        places = [k for k, key in enumerate(keys) if key in names]
        for k in places:
            if keys.count(keys[k]) > 1:
                raise ModelError(f"{self.path}, row {header.row}: two columns are headed `{keys[k]}`; rename one")
        values = self._numbers(header, self._body(header), places, len(keys))
        return {keys[k]: column for k, column in zip(places, values.T)}

    def array(self, name: str, flat: bool) -> Any:
        """All the numbers, under any header or none. With `flat` they are one column or row, or are headed `name`."""
        if flat and self._header_with([name]):
            return self.columns([name])[name]
        header = self._header_above_numbers(flat)
        rows = self._body(header)
        number, first = rows[0]
        if (
            not flat
            and not header.row
            and len(first) > 2
            and first[1:] == tuple(map(str, range(len(first) - 1)))
            and not first[0]
        ):
            header, rows = Header(number, first, header.delimiter), rows[1:]  # pandas' own labels
        elif not flat and not header.row and len(first) > 2 and first == tuple(map(str, range(len(first)))):
            raise ModelError(
                f"{self.path}, row {number}: this may be data or the numbers of the columns; put names above the data"
            )
        width = max(len(cells) for _, cells in rows)
        places = _used(header, rows, width)
        pair = header.delimiter == "," and len(places) == 2
        if flat and len(places) > 1 and (len(rows) > 1 or pair):
            number, cells = max(rows, key=lambda row: len(row[1]))
            commas = f", or, if these are decimal commas, put `{name}` alone in the first row"
            raise ModelError(
                f"{self.path}, row {number}: `{header.delimiter.join(cells)[:40]}` is several columns, but `{name}` "
                f"takes one; head that column `{name}`{commas * pair}"
            )
        values = self._numbers(header, rows, places, width)
        return values.ravel() if 1 in values.shape else values

    def _top(self, delimiter: str) -> Iterator[Header]:
        reader = csv.reader(self.lines[:TOP], delimiter=delimiter, skipinitialspace=True)
        try:
            for number, cells in enumerate(reader, 1):
                yield Header(number, tuple(map(str.strip, cells)), delimiter)
        except csv.Error:
            return  # a cell is too long, so this is not the delimiter

    def _header_with(self, names: Collection[str]) -> Header | None:
        """The first row that has the most of these names. Names with spaces between them may be only a title."""

        def count(row: Header) -> int:
            return len(set(map(_key, row.cells)).intersection(names))

        for delimiters in (DELIMITERS[:-1], " " * self._is_spaced()):
            best = max((row for delimiter in delimiters for row in self._top(delimiter)), key=count, default=None)
            if best and count(best):
                return best
        return None

    def _is_spaced(self) -> bool:
        return self._header_above_numbers(False).delimiter == " "

    def _header_above_numbers(self, flat: bool) -> Header:
        """The last of the rows of text at the top."""
        above = list(itertools.takewhile(lambda line: _is_text(line) or not line.strip(_FILLER), self.lines[:TOP]))
        row = max((k for k, line in enumerate(above, 1) if _is_text(line)), default=0)
        if row > 1 and _is_text(above[row - 2]) and _ENDS_IN_NUMBER.fullmatch(above[row - 1].strip(_FILLER)):
            row -= 1  # such as `about 5`, which is a faulty value under a header, and not a header under a title
        for delimiter in DELIMITERS:
            top = list(self._top(delimiter))
            header = top[row - 1] if 0 < row <= len(top) else Header(row, (), delimiter)
            decimal_commas = flat and delimiter == "," and len(header.cells) == 1
            if any(len(found.cells) > 1 and any(found.cells) for found in top[row:]) and not decimal_commas:
                return header
        return Header(row, (), "\t")

    def _body(self, header: Header) -> list[Row]:
        """Each row that is not blank. A lone `""` is not: so is a missing value saved in a file of one column."""
        reader = csv.reader(self.lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        rows, number = [], 0
        try:
            for number, cells in enumerate(reader, 1):
                if number > header.row and (cells == [""] or "".join(cells).strip()):
                    rows.append((number, tuple(cells)))
        except csv.Error as error:
            raise ModelError(f"{self.path}, row {number + 1}: a cell's quotes do not match ({error})") from None
        if not rows:
            raise ModelError(f"{self.path} has no rows of numbers")
        return rows

    def _numbers(self, header: Header, rows: list[Row], places: list[int], width: int) -> Any:
        for number, cells in rows:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise ModelError(
                    f"{self.path}, row {number}: there are more cells than the header has; "
                    f"put quotes round a cell that holds `{header.delimiter}`"
                )
        number, cells = rows[-1]
        if _SUMMARY.fullmatch(cells[0].strip()):
            raise ModelError(
                f"{self.path}, row {number}: `{cells[0]}` looks like a summary of the data; delete the row"
            )

        def place(index: int) -> str:
            row, k = rows[index // len(places)][0], places[index % len(places)]
            column = f"`{header.cells[k]}`" if len(header.cells) == width else k + 1
            return f"{self.path}, row {row}" + f", column {column}" * (width > 1)

        wanted = [cells[k].strip() if k < len(cells) else "" for _, cells in rows for k in places]
        return np.reshape(numbers_in(wanted, header.delimiter, place), (len(rows), len(places)))
