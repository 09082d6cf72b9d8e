"""NumPy expressions as text, with a label on each axis, so that they can be lined up, multiplied and summed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SUM, PRODUCT, SIGNED, POWER, ATOM = range(5)  # how tightly a piece of code binds


@dataclass(frozen=True, eq=False)
class Axis:
    """`size` is code. Axes of a lower `rank` come first, so that long ones are the contiguous ones."""

    size: str
    rank: tuple[int, int]


class Code(NamedTuple):
    """A matrix has a `row` and a `column` among its axes, and a vector one of them."""

    text: str
    axes: tuple[Axis, ...] = ()
    binding: int = ATOM
    row: Axis | None = None
    column: Axis | None = None

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def renamed(self, axes: Mapping[Axis | None, Axis | None]) -> Code:
        new = tuple(axes.get(a) or a for a in self.axes)
        return self._replace(axes=new, row=axes.get(self.row, self.row), column=axes.get(self.column, self.column))

    def along(self, axes: Sequence[Axis]) -> Code:
        """With its axes in this order, ready to broadcast over the others."""
        own = [a for a in axes if a in self.axes]
        text = self.within(ATOM)
        if tuple(own) != self.axes:
            text += ".T" if len(own) == 2 else f".transpose({', '.join(str(self.axes.index(a)) for a in own)})"
        spots = [":" if a in own else "None" for a in axes[axes.index(own[0]) :]] if own else []
        if "None" in spots:
            text += f"[{', '.join(spots)}]"
        same = text == self.within(ATOM)
        return self._replace(text=self.text if same else text, axes=tuple(axes), binding=self.binding if same else ATOM)

    def filled(self, axes: Sequence[Axis]) -> Code:
        """With all these axes."""
        lined = self.along(axes)
        if len(self.axes) == len(axes):
            return lined
        return lined._replace(text=f"np.full({shape_code(axes)}, {lined.text})", binding=ATOM)


def shape_code(axes: Sequence[Axis]) -> str:
    return axes[0].size if len(axes) == 1 else f"({', '.join(a.size for a in axes)})"


def all_axes(parts: Iterable[Code]) -> list[Axis]:
    """Those of the widest part, if it has them all."""
    parts = list(parts)
    every, widest = {a for part in parts for a in part.axes}, max(parts, key=lambda part: len(part.axes))
    return list(widest.axes) if len(widest.axes) == len(every) else sorted(every, key=lambda a: a.rank)


def _matched(parts: Sequence[Code]) -> list[Code]:
    """With one row axis and one column axis between them."""
    row, column = (next((a for a in axes if a), None) for axes in zip(*[(p.row, p.column) for p in parts]))
    return [
        p.renamed({p.row: p.row and row, p.column: p.column and column})._replace(row=row, column=column) for p in parts
    ]


def entrywise(write: Callable[..., str], parts: Sequence[Code], binding: int = ATOM) -> Code:
    """`write` gets the parts, lined up."""
    parts = _matched(parts)
    axes = all_axes(parts)
    return Code(write(*[part.along(axes) for part in parts]), tuple(axes), binding, parts[0].row, parts[0].column)


def called(function: str, *parts: Code) -> Code:
    return entrywise(lambda *lined: f"{function}({', '.join(p.text for p in lined)})", parts)


def joined(sign: str, a: Code, b: Code) -> Code:
    binding = SUM if sign in "+-" else PRODUCT
    return entrywise(lambda x, y: f"{x.within(binding)} {sign} {y.within(binding + (sign != '+'))}", [a, b], binding)


def combined(signs: str, parts: Sequence[tuple[bool, Code]]) -> Code:
    """A sum or a product of parts, some of which are inverted. Those with few axes are joined first, for speed."""
    groups: dict[frozenset[Axis], list[tuple[bool, Code]]] = {}
    for inverted, part in zip([inverted for inverted, _ in parts], _matched([part for _, part in parts])):
        groups.setdefault(frozenset(part.axes), []).append((inverted, part))
    ordered = sorted(groups, key=len)
    for small in ordered[:-1]:
        if (
            (larger := next((own for own in ordered if own > small), ordered[-1])) > small
            and len(groups) > 2
            or not small
        ):
            groups[larger] += groups.pop(small)
    inner = [_chained(signs, group) for group in groups.values()]
    inverted, whole = _chained(signs, inner)
    if not inverted:
        return whole
    return whole._replace(
        text=f"-{whole.within(PRODUCT)}" if signs == "+-" else f"1 / {whole.within(SIGNED)}", binding=PRODUCT
    )


def _chained(signs: str, parts: Sequence[tuple[bool, Code]]) -> tuple[bool, Code]:
    """If all are inverted, so is the result."""
    (inverted, whole), *rest = sorted(parts, key=lambda part: (part[0], len(part[1].axes) * (signs == "*/")))
    for other, part in rest:
        whole = joined(signs[other != inverted], whole, part)
    return inverted, whole


def contracted(parts: Sequence[Code], summed: Collection[Axis]) -> Code:
    """The product of the parts, added up along some of their axes. Rows and columns are the caller's to name."""
    parts = [part._replace(row=None, column=None) for part in parts]
    every = dict.fromkeys(a for part in parts for a in part.axes)
    kept = sorted((a for a in every if a not in summed), key=lambda a: a.rank)
    if len(kept) == len(every):
        return combined("*/", [(False, part) for part in parts])
    if len(parts) == 1 and len(every) == len(parts[0].axes):
        (part,), places = parts, [str(k) for k, a in enumerate(every) if a in summed]
        where = "" if not kept else f"axis={places[0]}" if len(places) == 1 else f"axis=({', '.join(places)})"
        return Code(f"{part.within(ATOM)}.sum({where})", tuple(a for a in every if a in kept))
    shared = [a for a in every if all(a in part.axes for part in parts)]
    if (
        len(parts) == 2
        and len(shared) == 1
        and set(shared) == every.keys() - kept
        and all(len(set(p.axes)) == len(p.axes) < 3 for p in parts)
    ):
        a, b = sorted(parts, key=lambda part: min((x.rank for x in part.axes if x in kept), default=(9, 9)))
        a, b = a.along([x for x in a.axes if x in kept] + shared), b.along(shared + [x for x in b.axes if x in kept])
        return Code(f"{a.within(PRODUCT)} @ {b.within(SIGNED)}", a.axes[:-1] + b.axes[1:], PRODUCT)
    letters = dict(zip(every, "abcdefghijklmnopqrstuvwxyz"))
    spelled = ["".join(map(letters.__getitem__, axes)) for axes in (*[part.axes for part in parts], kept)]
    return Code(
        f'np.einsum("{",".join(spelled[:-1])}->{spelled[-1]}", {", ".join(p.text for p in parts)})', tuple(kept)
    )
