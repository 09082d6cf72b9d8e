"""From a derivation's items to a page: the level of detail, and each name defined just before its first use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, sub
from symbayes.algebra.nodes import STATISTICS, Expr, Kind, Name
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import names, terms, walk
from symbayes.distributions.family import Distribution
from symbayes.render import functions
from symbayes.render.boxes import Box, Fence, Glyph, height, width
from symbayes.render.breaking import fit
from symbayes.render.glyphs import APART, SIGNS, joined, row
from symbayes.render.layout import Layout
from symbayes.render.page import Block, Display, Framed, Inline, Line, Paragraph, Title
from symbayes.steps.display import Term
from symbayes.steps.step import (
    Aside,
    Bracket,
    Definition,
    Distributed,
    Heading,
    Item,
    Listing,
    Maximum,
    Pair,
    Procedure,
    Recalled,
    Step,
    Text,
    say,
)

Grouped = Item | list[Step]  # with the steps of each chain together
WIDEST_INLINE = 0.55  # of the line; anything wider is displayed


def formulas(x: object) -> Iterator[Expr]:
    """Every formula that is shown in an item or a value, those in labels included."""
    if isinstance(x, sp.Expr):
        yield x
        for part in walk(x):
            if isinstance(part, Term):
                yield from formulas((part.label.args, part.label.given))
    elif isinstance(x, Distribution):
        yield from formulas(x.parameters)
    elif isinstance(x, Distributed) and x.law:
        yield from formulas(x.law)
    elif isinstance(x, Maximum):
        yield from formulas([name.value for _, name in x.estimates])
    elif isinstance(x, Step):
        yield from formulas((None if x.continues else x.left, x.right, x.reason))
    elif isinstance(x, (tuple, list)):
        for part in x:
            yield from formulas(part)


def sentence(layout: Layout, text: Text) -> Inline:
    pieces, found = text.words.split("{}"), list[str | Box]()
    for words, x in zip(pieces, (*text.values, None)):
        found += [words, *_inline(layout, x)]
    return tuple(part for part in found if part != "")


def _inline(layout: Layout, x: object) -> Inline:
    if x is None or isinstance(x, Text):
        return sentence(layout, x) if x else ()
    if isinstance(x, str):
        return (x,)
    if isinstance(x, Listing):
        bounds = functions.relations(layout, [part for part in x if isinstance(part, Relation)])
        parts = [*[(box,) for box in bounds], *[_inline(layout, part) for part in x if not isinstance(part, Relation)]]
        glue = ["", *[", "] * (len(parts) - 2), " and "]
        return tuple(piece for before, part in zip(glue, parts) for piece in (before, *part))
    return (functions.value(layout, x),)


def chains(items: Iterable[Item]) -> list[Grouped]:
    """Group each chain's steps."""
    found: list[Grouped] = []
    last: list[Step] = []
    for item in items:
        if isinstance(item, Step) and item.continues and last:
            last.append(item)
        elif isinstance(item, Step):
            found.append(last := [item])
        else:
            found.append(item)
    return found


def results(items: Sequence[Item]) -> list[tuple[Expr, Expr]]:
    """The name and the formula of each result of the last section that has any."""
    found: list[tuple[Expr, Expr]] = []
    for item in reversed(chains(items)):
        if found and isinstance(item, Heading):
            break
        if isinstance(item, Bracket):
            return [(item.lo, item.lo), (item.hi, item.hi)]
        if isinstance(item, list) and isinstance(item[0], Maximum):
            return [(name, name.value) for _, name in item[0].estimates]
        if isinstance(item, list) and item[-1].final:
            found.insert(0, (item[0].left, item[-1].right))
    return found


def _sign(steps: Sequence[Step]) -> str:
    signs = ["∝" if isinstance(s, Definition) and s.proportional else s.sign for s in steps]
    return next((sign for sign in ("≈", "∝") if sign in signs), signs[-1])


class Composer:
    """Keeps what a page has already said, so that several questions on one model share their set-up."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.style = layout, layout.notation.style
        self.defined: set[object] = set()
        self.said: set[object] = set()
        self.blocks: list[Block] = []

    def compose(self, items: Sequence[Item], conditions: Sequence[Relation]) -> list[Block]:
        self.blocks = []
        sections: list[list[Item]] = []
        for item in items:
            if isinstance(item, Heading) or not sections:
                sections.append([])
            sections[-1].append(item)
        for section in sections:
            last, fresh = section is sections[-1], self._unsaid(chains(section))
            if last and not fresh:
                self._section(chains(section), "result", True)
            elif fresh and (last or section is sections[0] or self.style.detail != "result"):
                self._section(fresh, self.style.detail, last)
        if self.style.detail == "result" and conditions:
            self._paragraph(say("This holds for {}.", list(conditions)))
        return self.blocks

    def _unsaid(self, items: list[Grouped]) -> list[Grouped]:
        """A section without the chains that the page has, and the sentences that led up to them."""
        kept, leading, before = list[Grouped](), list[Grouped](), set(self.said)
        self.said.update(map(_key, items))
        for item in items:
            is_new = _key(item) not in before
            if isinstance(item, Heading):
                kept.append(item)
            elif not isinstance(item, list):
                leading += [item] if is_new or not isinstance(item, (Aside, Recalled)) else []
            else:
                asides = [w for w in leading if isinstance(w, Aside) and not isinstance(item[0], Definition)]
                kept, leading = kept + ([*leading, item] if is_new else asides), []
        news = [i for i in kept if not isinstance(i, Heading)] + [i for i in leading if isinstance(i, (Aside, Bracket))]
        return [*kept, *leading] if news or not any(isinstance(item, list) for item in items) else []

    def _section(self, items: list[Grouped], detail: str, last: bool) -> None:
        if detail == "result":
            kernels = [i for i in items if isinstance(i, list) and isinstance(i[0], Definition) and i[0].proportional]
            items = _only_results(items) if last else items[1:2] + kernels
        for item, after in zip(items, [*items[1:], None]):
            text = item.text if isinstance(item, (Aside, Recalled)) else item if isinstance(item, Text) else None
            text = text if detail == "full" or isinstance(item, Aside) else None
            if isinstance(item, Heading):
                self.blocks += [] if isinstance(after, Procedure) else [Title(item.title)]
            elif text is not None:
                if isinstance(after, list) and not text.words.endswith("."):  # the sentence runs on into the display
                    self._introduce_statistics([after[0].left, *[step.right for step in after]])
                    self._introduce(() if isinstance(after[0], Maximum) else after[0])
                self._paragraph(text)
            elif isinstance(item, Procedure):
                self._introduce(item)
                self.blocks.append(
                    Framed(item.title, tuple((k, sentence(self.layout, line)) for k, line in item.lines))
                )
            elif isinstance(item, Bracket):
                self._bracket(item)
            elif isinstance(item, list):
                self._chain(item, detail)

    def _new(self, x: object) -> tuple[list[Name], list[tuple[Expr, str]]]:
        """The names, and the less common functions, that `x` is about to use for the first time."""
        shown = list(formulas(x))
        used = dict.fromkeys(name for e in shown for name in names(e))
        new = [name for name in used if name not in self.defined and name.kind is not Kind.DESCRIBED]
        entries = (functions.GLOSSARY.get(type(part)) for e in (*shown, *[n.value for n in new]) for part in walk(e))
        return new, [entry for entry in dict.fromkeys(entries) if entry and entry not in self.defined]

    def _introduce(self, x: object) -> None:
        new, entries = self._new(x)
        self.defined.update(new, entries)
        if entries:
            self._append(
                sentence(self.layout, say("Write {}.", [say("{} for " + meaning, e) for e, meaning in entries]))
            )
        boxes = [functions.value(self.layout, Pair(name, "=", name.value)) for name in new]
        last = self.blocks[-1] if self.blocks else None
        if len(new) == 1 and isinstance(last, Display) and last.lines[-1].right == self.layout(new[0].value):
            self._append(sentence(self.layout, say("Denote this by {}.", new[0])))
        elif (
            any(
                width(box) > 13 or (height(box) > 1 and name.kind is Kind.PARAMETER) or height(box) > 2.5
                for name, box in zip(new, boxes)
            )
            or len(new) > 3
        ):
            self._append(("Write",))
            self._side_by_side(new, False)
        elif new:
            self._append(sentence(self.layout, say("Write {}.", [Pair(name, "=", name.value) for name in new])))

    def _introduce_statistics(self, shown: list[Expr]) -> None:
        self._introduce([n for e in formulas(shown) for n in names(e) if n.kind in STATISTICS])

    def _side_by_side(self, defined: Sequence[Name], boxed: bool) -> None:
        lines = [Line(self.layout(name), SIGNS["="], self.layout(name.value), boxed=boxed) for name in defined]
        together = joined([row(line.left, line.sign, line.right) for line in lines], APART)
        fits = width(together) < self.style.ems - 7
        self.blocks.append(Display((Line(None, None, together, boxed=boxed),) if fits else tuple(lines)))

    def _append(self, words: Inline) -> None:
        """Sentences run on in one paragraph."""
        if self.blocks and isinstance(self.blocks[-1], Paragraph):
            words = (*self.blocks.pop().words, " ", *words)  # type: ignore[union-attr]
        self.blocks.append(Paragraph(words))

    def _paragraph(self, text: Text) -> None:
        for pair in text.values:
            if isinstance(pair, Pair) and isinstance(pair.left, Name) and pair.right == pair.left.value:
                self._introduce(pair.right)
                self.defined.add(pair.left)
        self._introduce(text)
        words: list[str | Box] = []
        pending = list(sentence(self.layout, text))
        while pending:
            part = pending.pop(0)
            if isinstance(part, str) or width(part) < WIDEST_INLINE * self.style.ems:
                words.append(part)
                continue
            if words:
                self._append(tuple(words))
            words, mark = (
                [],
                pending[0][0] if pending and isinstance(pending[0], str) and pending[0][0] in ".,;:" else "",
            )
            self.blocks.append(Display((Line(None, None, row(part, Glyph(mark, mark, 0.3) if mark else None)),)))
            if pending and isinstance(pending[0], str):
                rest = pending.pop(0)[len(mark) :].lstrip()  # type: ignore[index]
                words = [rest] if rest else []
        if words:
            self._append(tuple(words))

    def _bracket(self, item: Bracket) -> None:
        layout = self.layout
        self._introduce((item.lo, item.hi))
        level = say("at least {}", item.level) if item.at_least else item.level
        self._paragraph(say("With posterior probability {}, the quantity {} lies in", level, item.quantity))
        centre = add(*[t for t in terms(item.lo) if t in terms(item.hi)])
        reach = sub(item.hi, centre)
        if sub(centre, item.lo) == reach and centre != 0 and not reach.is_Add:
            box = row(layout(centre), Glyph(r" \pm ", " ± ", 1.23, "sign"), layout(reach))
        else:
            box = Fence(joined([layout(item.lo), layout(item.hi)]), "[", "]")
        self.blocks.append(Display((Line(None, None, box, boxed=True),)))

    def _chain(self, steps: list[Step], detail: str) -> None:
        layout, first = self.layout, steps[0]
        if isinstance(first, Maximum):
            self.defined.update(name for _, name in first.estimates)
            self._introduce(first)
            self._side_by_side([name for _, name in first.estimates], True)
        elif isinstance(first, Distributed) and first.law:
            self._introduce(first)
            left, right = functions.law_sides(layout, first.law)
            self.blocks.append(
                Display((Line(None, None, row(left, SIGNS["≈∼" if first.approximate else "∼"], right), boxed=True),))
            )
        else:
            last = len(steps) - 1
            on_a_slide = sorted({0, min(1, last), last - (last > 4), last})
            self._lines(
                steps, range(last + 1) if detail == "full" else [last] if detail == "result" else on_a_slide, detail
            )

    def _lines(self, steps: list[Step], kept: Sequence[int], detail: str) -> None:
        """Statistics are defined before the chain. A parameter is defined where the chain reaches it, which then starts afresh."""
        layout, head = self.layout, steps[0].left
        shown = [head, *[steps[k].right for k in kept]]
        self._introduce(head)
        (self._introduce if detail == "slide" else self._introduce_statistics)(shown)
        calls = [part for e in formulas(shown) for part in walk(e) if type(part) in functions.GLOSSARY]
        self._introduce([part for part in calls if not self._new(part)[0]])
        lines, done, previous = list[Line](), 0, layout(head)
        for k in kept:
            step = steps[k]
            reason = (
                step.reason if k == done and ((self.style.reasons and detail != "result") or step.over) else say("")
            )
            if any(self._new((step.right, reason))):
                self._display(lines)
                self._introduce((step.right, reason))
                if lines:
                    self._append(("Then",))
                lines = []
            box = layout(step.right)
            if box == previous and lines:
                lines[-1] = replace(lines[-1], boxed=lines[-1].boxed or step.final)
            elif box != previous or step.final:
                sign = "≈" if isinstance(step, Distributed) else _sign(steps[done if lines else 0 : k + 1])
                lines.append(
                    Line(None if lines else layout(head), SIGNS[sign], box, sentence(layout, reason), step.final)
                )
            done, previous = k + 1, box
        self._display(lines)

    def _display(self, lines: list[Line]) -> None:
        """Chains that follow one another share a display, unless that would break their lines."""
        last, display = self.blocks[-1] if self.blocks else None, Display(tuple(lines))
        if lines and isinstance(last, Display) and last.lines[0].left:
            both = Display(last.lines + display.lines)
            apart, together = (
                [len(fit(d, self.style.ems, False)[0]) for d in group] for group in ((last, display), (both,))
            )
            if together[0] <= sum(apart):
                self.blocks[-1] = both
                return
        self.blocks += [display] if lines else []


def _only_results(items: list[Grouped]) -> list[Grouped]:
    brackets = [item for item in items if isinstance(item, (Bracket, Procedure))]
    finals = [item for item in items if isinstance(item, list) and item[-1].final]
    return [*brackets] or [*finals] or [item for item in items if isinstance(item, Aside)]


def _key(x: object) -> object:
    """What a reader would recognise an item by: a named term's label counts, and its meaning does not."""
    if isinstance(x, Term):
        return _key(tuple(x.label))
    if isinstance(x, Definition) and isinstance(x.left, Term):
        return _key(x.left.label.args), _key(x.right), x.left.label.head == "P" and _key(x.left)
    if isinstance(x, Step):
        return x.sign, _key(x.left), _key(x.right), _key(getattr(x, "estimates", ()))
    if isinstance(x, sp.Expr):
        return (type(x), *map(_key, x.args)) if x.has(Term) else x
    return tuple(map(_key, x)) if isinstance(x, (list, tuple)) else x
