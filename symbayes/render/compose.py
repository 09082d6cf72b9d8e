"""From a derivation's items to a page: the level of detail, what is new to the reader, and where names are defined."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, sub
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, STATISTICS, Expr, Kind, Name
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import indices_of, names, size, terms, unindexed, walk
from symbayes.render import functions
from symbayes.render.boxes import Box, Fence, Glyph, children, height, width
from symbayes.render.breaking import fit
from symbayes.render.glyphs import APART, SIGNS, joined, row
from symbayes.render.layout import Layout
from symbayes.render.page import Block, Display, Framed, Inline, Line, Paragraph, Title
from symbayes.render.sentences import formulas, sentence
from symbayes.render.style import DETAILS
from symbayes.steps.chains import Grouped, chains, finer, key_lines, opened, sections
from symbayes.steps.display import Letter, Term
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
    Stated,
    Step,
    Taken,
    Text,
    runs_on,
    say,
)

WIDEST_INLINE = 0.7  # of the line; anything wider is displayed


def _sign(steps: Sequence[Step]) -> str:
    signs = ["∝" if isinstance(s, Definition) and s.proportional else s.sign for s in steps]
    return next((sign for sign in ("≈", "∝") if sign in signs), signs[-1])


class Composer:
    """Keeps what a page has already said, so that several questions on one model share their set-up."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.style = layout, layout.notation.style
        self.defined: set[object] = set()
        self.said: dict[object, int] = {}  # and in how much detail
        self.passed: set[object] = set()  # the sections that the page has gone past, shown or not
        self.numbers: Taken | None = None
        self.written: tuple[Block, list[Block], list[Any]] | None = (
            None  # the last "Write", what it ran on from, and its list
        )
        self.blocks: list[Block] = []

    def survey(self, items: Sequence[Item], first: Sequence[Expr], made: Sequence[Expr]) -> None:
        """Give looks to the symbols, those that come `first` before the others, and then to the generated names."""
        notation, shown = (
            self.layout.notation,
            list(
                formulas(
                    (items, list(finer(i for i in items if isinstance(i, Step))) * (self.style.detail == "student"))
                )
            ),
        )
        inside = [part for e in shown for whole in (e, *[name.value for name in names(e)]) for part in walk(whole)]
        symbols = dict.fromkeys(s for part in inside for s in (unindexed(part), *indices_of(part)) if _is_symbol(s))
        notation.reserve([*[s for s in first if s in symbols], *symbols])
        sums = {name for e in shown for name in names(e) if name.kind is Kind.SUM and not shape(name)}
        if len(sums) < 3:  # so few are clearer without names
            self.layout.shown_as |= {
                s: s.value for s in sums if s not in self.defined and not notation.chosen(s.label) and size(s.value) < 8
            }
        for name in (name for e in shown for name in self.layout.names_in(e)):
            if name.kind is Kind.STATISTIC and (same := next((s for s in made if s.name == name.label), None)):
                notation.looks[name] = notation.symbol(same)  # a statistic that was made a variable of its own
            notation.name(name)
        laws = [i.law.distribution for i in items if isinstance(i, Distributed) and i.law]
        notation.offered["symbols"].update([d.name for d in laws], [name for name, _ in self.layout.conventions])
        notation.offered["parts"].update(part for i in items if isinstance(i, Heading) for part in _called(i))
        notation.offered["label"].update(["numbered"] * self.style.numbered)

    def compose(self, items: Sequence[Item], conditions: Sequence[Relation]) -> list[Block]:
        self.blocks, detail = [], self.style.detail
        found = sections(opened(items) if detail == "student" else items)
        wanted, passed = list(filter(self._is_wanted, found)), set(self.passed)
        self.passed.update(map(_key, found[: found.index(wanted[-1]) + 1] if wanted else ()))
        for section in wanted:
            last = section is found[-1] or bool(self.style.parts)
            if not last and (_key(section) in passed or detail == "result" and section is not found[0]):
                continue
            if fresh := self._unsaid(chains(section)):
                self._section(fresh, detail, last)
            elif last:
                self._section(chains(section), "result", section is not found[0])
        if detail == "result" and conditions and self.blocks:
            self._paragraph(say("This holds for {}.", list(conditions)))
        return self.blocks

    def _is_wanted(self, section: list[Item]) -> bool:
        called = _called(section[0]) if isinstance(section[0], Heading) else []
        return not self.style.parts or any(part in called for part in self.style.chosen_parts)

    def _unsaid(self, items: list[Grouped]) -> list[Grouped]:
        """A section without the chains that the page has, and the sentences that led up to them."""
        level, before = DETAILS.index(self.style.detail), dict(self.said)
        kept, leading = list[Grouped](), list[Grouped]()
        for item in items:
            is_new = before.get(key := _key(item), -1) < (0 if isinstance(item, Aside) else level)
            if isinstance(item, Taken):
                is_new, self.numbers = item != self.numbers, item
            self.said[key] = max(level, self.said.get(key, 0))
            if isinstance(item, Heading):
                kept.append(item)
            elif not isinstance(item, list):
                leading += [item] if is_new or runs_on(item) else []
            else:
                asides = [w for w in leading if isinstance(w, Aside) and not isinstance(item[0], Definition)]
                kept, leading = kept + ([*leading, item] if is_new else asides), []
        news = [i for i in kept if not isinstance(i, Heading)] + [
            i for i in leading if isinstance(i, (Aside, Bracket, Procedure))
        ]
        return [*kept, *leading] if news else []

    def _section(self, items: list[Grouped], detail: str, last: bool) -> None:
        if detail == "result":
            items = _only_results(items) if last else _on_a_slide(items)[1:]
        elif detail == "slide":
            items = _on_a_slide(items)
        for k, item in enumerate(items):
            if isinstance(item, Heading):
                self.blocks += [Title(item.title)] * (k + 1 < len(items))
            elif isinstance(item, Procedure):
                self._introduce(item)
                self.blocks.append(
                    Framed(item.title, tuple((k, sentence(self.layout, line)) for k, line in item.lines))
                )
            elif isinstance(item, Bracket):
                self._bracket(item)
            elif isinstance(item, list):
                self._chain(item, detail)
            elif not isinstance(item, Step):
                text = item if isinstance(item, Text) else item.text
                following = itertools.takewhile(lambda later: isinstance(later, list), items[k + 1 :])
                self._prepare([step for chain in following if runs_on(item) for step in self._shown(chain, detail)])
                self._paragraph(text)

    def _new(self, x: object) -> tuple[list[Name], list[tuple[Expr, str]]]:
        """The names, and the less common functions, that `x` is about to use for the first time."""
        shown = list(formulas(x))
        used = dict.fromkeys(name for e in shown for name in self.layout.names_in(e))
        new = [name for name in used if name not in self.defined and name.kind is not Kind.DESCRIBED]
        entries = (functions.GLOSSARY.get(type(part)) for e in (*shown, *[n.value for n in new]) for part in walk(e))
        return new, [entry for entry in dict.fromkeys(entries) if entry and entry not in self.defined]

    def _shown(self, steps: Any, detail: str) -> list[Step]:
        """The lines of a chain at this level of detail; the first has the chain's left side."""
        kept = _kept(steps, detail)
        head = steps[0].left
        later = [
            steps[k]
            if k - 1 in kept
            else Step(head, steps[k].right)
            if detail == "result"
            else replace(steps[k], left=head)
            for k in kept
            if k
        ]
        return [steps[0] if 0 in kept else Step(head, head), *later]

    def _prepare(self, steps: list[Step]) -> None:
        """Statistics and functions are defined before the chains that use them, and so is what a chain starts from."""
        for first in (step for step in steps if not step.continues):
            if isinstance(first, Maximum):
                self.defined.update(name for _, name in first.estimates)
            elif isinstance(first.left, Name) and first.left.kind not in STATISTICS and first.sign == "=":
                self._introduce([name for name in self._new(first.left.value)[0] if name.kind in STATISTICS])
                self.defined.add(first.left)  # the chain is its definition
            elif first is steps[0] and not isinstance(first, (Distributed, Stated)):
                self._introduce(first.left)
        new, entries = self._new(steps)
        self._introduce([*[name for name in new if name.kind in STATISTICS], *[e for e, _ in entries]])

    def _introduce(self, x: object, after: bool = False) -> None:
        """Define what is new in `x`: before it, or in a clause `after` it."""
        new, entries = self._new(x)
        self.defined.update(new, entries)
        meanings = [say(("{} is " if after else "{} for ") + meaning, e) for e, meaning in entries]
        boxes = list(map(self._in_a_line, new))
        is_short = len(new) < 4 and all(boxes)
        inline = [*boxes * is_short, *meanings]
        last = self.blocks[-1] if self.blocks else None
        has_notes = isinstance(last, Display) and fit(last, self.style.ems, self.style.numbered).notes
        opening = "Write" if not after else "Here" if has_notes else "where"
        if not is_short:
            self._append((opening,), after)
            self._side_by_side(new, False)
        if inline and is_short and not after and self.written and self.written[0] is last:
            self.blocks[-1:], inline = self.written[1], [*self.written[2], *inline]
        if inline:
            before = self.blocks[-1:]
            self._append(
                sentence(self.layout, say((opening if is_short or not after else "and") + " {}.", inline)), after
            )
            was = [block for block in before if not any(block is b for b in self.blocks[-2:])]
            self.written = None if after else (self.blocks[-1], was, inline)

    def _in_a_line(self, name: Name) -> Box | None:
        """Its definition, if that suits a sentence. A parameter's fraction gets a slash there."""
        box = self.layout(name.value)
        if name.kind not in STATISTICS and height(box) > 1:
            box, fits = (flat := self.layout.small(name.value)), height(box) == 2 and width(flat) < 8
        else:
            fits = height(box) <= 2.5 and width(box) < 12
        return row(self.layout(name), SIGNS["="], box) if fits else None

    def _side_by_side(self, defined: Sequence[Name], boxed: bool) -> None:
        layout = self.layout
        lines = [Line(layout(name), SIGNS["="], layout(name.value), boxed=boxed) for name in defined]
        together = joined([row(line.left, line.sign, line.right) for line in lines], APART)
        fits = width(together) < self.style.ems - 7
        self.blocks.append(Display((Line(None, None, together, boxed=boxed),) if fits else tuple(lines)))

    def _append(self, words: Inline, continues: bool = False) -> None:
        """Sentences run on in one paragraph."""
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, Paragraph) and not last.continues:
            self.blocks[-1] = Paragraph((*last.words, " ", *words))
        else:
            self.blocks.append(Paragraph(words, continues))

    def _paragraph(self, text: Text) -> None:
        for pair in (p for x in text.values for p in (x if isinstance(x, Listing) else [x])):
            if isinstance(pair, Pair) and isinstance(pair.left, Name) and pair.right == pair.left.value:
                self._introduce(pair.right)
                self.defined.add(pair.left)
        self._introduce(text)
        words, continues = list[str | Box](), False
        pending = list(sentence(self.layout, text))
        while pending:
            part = pending.pop(0)
            if isinstance(part, str) or width(part) < WIDEST_INLINE * self.style.ems:
                words.append(part)
                continue
            if words:
                self._append(tuple(words), continues)
            rest = pending.pop(0) if pending and isinstance(pending[0], str) else ""
            mark, rest = re.findall(r"([.,;:]?) ?(.*)", str(rest))[0]
            self.blocks.append(Display((Line(None, None, row(part, Glyph(mark, mark, 0.3) if mark else None)),)))
            words, continues = [rest] * bool(rest), mark != "."
        if words:
            self._append(tuple(words), continues)

    def _bracket(self, item: Bracket) -> None:
        layout = self.layout
        level = say("at least {}", item.level) if item.at_least else item.level
        self._paragraph(say("So {} lies, with posterior probability {}, in", item.quantity, level))
        centre = add(*[t for t in terms(item.lo) if t in terms(item.hi)])
        reach = sub(item.hi, centre)
        if sub(centre, item.lo) == reach and centre != 0 and not reach.is_Add:
            box = row(layout(centre), Glyph(r" \pm ", " ± ", 1.23, "sign"), layout(reach))
        else:
            box = Fence(joined([layout(item.lo), layout(item.hi)]), "[", "]")
        self.blocks.append(Display((Line(None, None, box, boxed=True),)))
        self._introduce((item.lo, item.hi), after=True)

    def _chain(self, steps: list[Step], detail: str) -> None:
        """Parameters are read off the lines that bring them in, and so are defined after those."""
        first, kept, shown = steps[0], _kept(steps, detail), self._shown(steps, detail)
        self._prepare(shown)
        if isinstance(first, Maximum):
            self._side_by_side([name for _, name in first.estimates], True)
        elif isinstance(first, Stated) and not first.final:
            left, right = functions.law_sides(self.layout, first.law)
            self._display([Line(left, SIGNS["∼"], right, sentence(self.layout, first.reason))])
        elif isinstance(first, (Distributed, Stated)) and first.law:
            left, right = functions.law_sides(self.layout, first.law)
            box = row(left, SIGNS["≈∼" if getattr(first, "approximate", False) else "∼"], right)
            self.blocks.append(Display((Line(None, None, box, boxed=first.final),)))
        else:
            with self.layout.as_values(first.left.label.args if functions.is_density(first.left) else ()):
                self._display(self._lines(steps, kept, self.style.reasons and detail != "result"))
        self._introduce(shown, after=True)

    def _lines(self, steps: list[Step], kept: Sequence[int], reasons: bool) -> list[Line]:
        layout, head = self.layout, self.layout(steps[0].left)
        lines, done, previous = list[Line](), 0, head
        for k in kept:
            step, box = steps[k], layout(steps[k].right)
            is_told = step.over or reasons and (k == done or not step.rule.routine)
            if lines and (box == previous or step.rule.routine and _glyphs(box) == _glyphs(previous)):
                lines[-1] = replace(lines[-1], right=box, boxed=lines[-1].boxed or step.final)
            elif box != previous or step.final:
                sign = SIGNS["≈" if isinstance(step, Distributed) else _sign(steps[done if lines else 0 : k + 1])]
                is_brief = (
                    self.style.detail == "slide" and step.rule.identity and not step.over
                )  # its letters are not there
                with layout.as_values(part.args[1][0] for part in walk(step.left) if isinstance(part, BINDERS)):
                    reason = sentence(layout, say(step.rule.name) if is_brief else step.reason) if is_told else ()
                lines.append(Line(None if lines else head, sign, box, reason, step.final))
            done, previous = k + 1, box
        return lines

    def _display(self, lines: list[Line]) -> None:
        """Chains that follow one another share a display, unless that would break their lines or lose a reason."""
        last, display = self.blocks[-1] if self.blocks else None, Display(tuple(lines))
        earlier = self.blocks[-2] if isinstance(last, Title) and len(self.blocks) > 1 else last
        shown = earlier.lines if isinstance(earlier, Display) else ()
        heads = [line.left for line in shown if line.left][-1:]
        if len(lines) == 1 and [lines[0].left] == heads and lines[0].right == shown[-1].right:
            if not lines[0].boxed:
                return
            k = max(k for k, block in enumerate(self.blocks) if isinstance(block, Display))
            self.blocks[k:] = [
                Display((*shown[:-1], replace(shown[-1], boxed=True, reason=lines[0].reason or shown[-1].reason)))
            ]
            return
        if lines and isinstance(last, Display) and last.lines[0].left:
            both = Display(last.lines + display.lines)
            apart, together = ([fit(d, self.style.ems, False) for d in group] for group in ((last, display), (both,)))
            if sum(len(f.lines) + len(f.notes) for f in together) <= sum(len(f.lines) + len(f.notes) for f in apart):
                self.blocks[-1] = both
                return
        self.blocks += [display] if lines else []


def _called(heading: Heading) -> list[str]:
    """A part is chosen by its heading, which may lack the "of x" at its end."""
    title = heading.title.lower().removeprefix("the ")
    return [title, re.sub(" (of|for) .*", "", title)]


def _is_symbol(e: Expr) -> bool:
    return bool(e.is_Symbol or isinstance(e, sp.IndexedBase)) and not isinstance(e, Letter)


def _kept(steps: list[Step], detail: str) -> Sequence[int]:
    return [len(steps) - 1] if detail == "result" else key_lines(steps) if detail == "slide" else range(len(steps))


def _glyphs(box: Box) -> Counter[str]:
    """A line that only puts these in another order is not worth showing."""
    if isinstance(box, Glyph):
        return Counter([box.text] * (box.role not in ("gap", "times")))
    return sum(map(_glyphs, children(box)), Counter[str]())


def _on_a_slide(items: list[Grouped]) -> list[Grouped]:
    """Without routine chains and standing facts. Of the plain sentences, those that lead into a display stay."""
    found = list[Grouped]()
    for item, after in zip(items, [*items[1:], None]):
        if isinstance(item, list):
            found += [item] if key_lines(item) else []
        elif isinstance(item, Text):
            found += [item] if runs_on(item) and isinstance(after, list) and key_lines(after) else []
        elif not isinstance(item, Recalled):
            found.append(item)
    return found


def _only_results(items: list[Grouped]) -> list[Grouped]:
    brackets = [item for item in items if isinstance(item, (Bracket, Procedure))]
    finals = [item for item in items if isinstance(item, list) and item[-1].final]
    lines = [item for item in items if isinstance(item, list)]
    return [*brackets] or [*finals] or [item for item in items if isinstance(item, Aside)] or [*lines[-1:]]


def _key(x: object) -> object:
    """What a reader would recognise an item by: a named term's label counts, and its meaning does not."""
    if isinstance(x, Term):
        return _key(tuple(x.label))
    if isinstance(x, Definition) and isinstance(x.left, Term):
        return x.sign, _key(x.left.label.args), _key(x.right), x.left.label.head == "P" and _key(x.left)
    if isinstance(x, Step):
        return x.sign, _key(x.left), _key(x.right), _key(getattr(x, "estimates", ()))
    if isinstance(x, sp.Expr):
        return (type(x), *map(_key, x.args)) if x.has(Term) else x
    return tuple(map(_key, x)) if isinstance(x, (list, tuple)) else x
