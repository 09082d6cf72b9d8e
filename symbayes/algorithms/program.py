"""A NumPy function, written one update at a time.

Members that do not depend on one another are updated together; those of a chain, every other one at a time; and any
others in a loop, in which a sum that leaves one member out is kept up to date.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.matrices import Inverse, Shape, shape
from symbayes.algebra.nodes import Expr, Name, Table
from symbayes.algebra.pieces import Piece, all_settled, piece_of, readings, resolved, solved_for, within
from symbayes.algebra.plates import Plates
from symbayes.algebra.relations import NULL
from symbayes.algebra.substitute import put, unfold
from symbayes.algebra.trees import depends, free, free_in, indices_of, unindexed, walk
from symbayes.algorithms import helpers
from symbayes.algorithms.arrays import ATOM, PRODUCT, Axis, Code, shape_code
from symbayes.algorithms.emit import Emitter
from symbayes.algorithms.indexing import Place, Scope, Stored, flat_at
from symbayes.errors import NoClosedForm
from symbayes.joint.variable import Variable
from symbayes.probability.network import is_binary
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.step import say

INDENT = "    "


class Formula(NamedTuple):
    """What an update computes for its member; it may have `more` indices."""

    value: Expr
    more: Plates = Plates()


@dataclass(frozen=True)
class Task:
    """`write` gives new values to the `changing` names, for the member's indices, and reads only the `formulas`."""

    t: Expr
    plates: Plates
    changing: frozenset[Expr]
    formulas: Sequence[Formula]
    write: Callable[[Site], None]


class Schedule(NamedTuple):
    looped: Plates = Plates()
    stride: int = 1
    along: Expr | None = None  # the index that the stride is in


def schedule(task: Task) -> Schedule:
    def members(e: Expr) -> Iterator[Expr]:
        yield from [e] if e.is_Indexed and e.base in task.changing and e != task.t else ()
        yield from (s for part in (e.indices if e.is_Indexed else e.args) for s in members(part))

    own = indices_of(task.t)
    gaps = [dict(zip(own, map(sub, s.indices, own))) for f in task.formulas for s in members(unfold(f.value))]
    differing, pair = Plates(p for p in task.plates if any(gap[p.i] is not ZERO for gap in gaps)), flat_at(task.plates)
    if pair is not None and set(differing) & set(task.plates[pair : pair + 2]):
        return Schedule(Plates(p for k, p in enumerate(task.plates) if p in differing or k - pair in (0, 1)))
    if len(differing) == 1 and all(gap[differing[0].i].is_Integer for gap in gaps):
        return Schedule(stride=1 + int(max(abs(gap[differing[0].i]) for gap in gaps)), along=differing[0].i)
    return Schedule(
        Plates(p for p in task.plates if p in differing or any(p.i in free(other.hi) for other in differing))
    )


@dataclass
class Site:
    """Where an update is written: the scope of its member, and the axes of the members that are taken together."""

    program: Program
    task: Task
    scope: Scope
    axes: list[Axis]
    part: str = ""  # the subscript of those that this pass changes

    @property
    def size(self) -> str:
        return shape_code(self.axes) if self.axes else "None"

    def code(self, e: Expr, full: bool = False) -> str:
        """Ready to broadcast over the members; or `full`, with all their axes."""
        if shape(e):
            return self.program.matrix(e, self.scope, self.axes).text
        found = self.program.code(e, self.scope)
        return (found.filled if full else found.along)(self.axes).text

    def stacked(self, formula: Formula, last: bool = False) -> str:
        """With the axes of its further indices first, or `last`."""
        scope, more = self.program.over(formula.more, self.scope)
        return self.program.matrix(formula.value, scope, [*self.axes, *more] if last else [*more, *self.axes]).text

    def give(self, text: str) -> None:
        """The member's own value."""
        name = unindexed(self.task.t)
        self.assign(name, text + " - 1" * self.program.arrays[name].is_label)

    def assign(self, name: Expr, text: str) -> None:
        """`text` has the members' axes, and then any others that the name has."""
        program = self.program
        stored = program.arrays[name]
        indices = indices_of(self.task.t)
        target = program.member(
            stored._replace(plates=Plates(stored.plates[: len(indices)]), size=None), indices, self.scope
        )
        if target.axes != tuple(self.axes):
            raise NoClosedForm(words(say("there is no NumPy code for the update of {}", self.task.t)))
        if self.part:
            program.line(f"new = {text}")
        if self.part or target.text != stored.name:
            program.in_place.add(stored.name)
        program.line(f"{target.text}{self.part} = {'new' + self.part if self.part else text}", stored.name)


class Program(Emitter):
    """`state` are the names that change from one iteration to the next. The rest is computed once, at the top."""

    def __init__(self, setting: Setting, state: Iterable[Expr], shields_logs: bool = False) -> None:
        self.shields_logs, self.results = shields_logs, dict[str, Expr]()
        joint, space = setting.joint, setting.space
        super().__init__({*joint.sizes, *[hi for _, hi in joint.labels.values()]})
        labels = {*joint.labels, *[v.name for v in joint.unknowns if _is_label(v)]}
        labels -= {v.name for v in joint.variables if is_binary(v.span)}
        self.setting, self.arrays = setting, dict[Expr, Stored]()
        for s in space.symbols:
            self.arrays[s] = Stored(self.identifier(s, s.name), space.plates_of(s), shape(space.member(s)), s in labels)
        self.moving = {self.arrays[s].name for s in state} | {"value", "rng", "start", "chances", "log_total"}
        self.top, self.body, self.depth = list[str](), list[str](), 0
        self.in_place: set[str] = set()
        self.options: dict[str, int] = {}  # further arguments, with their defaults
        self.named: set[Expr] = set()  # the formulas of tables
        self.tables: dict[Hashable, tuple[Stored, frozenset[str]]] = {}  # each with the arrays that it was made from
        self.loop: _Loop | None = None

    def line(self, text: str, changes: str = "") -> None:
        self.body.append(INDENT * self.depth + text)
        if changes and not self.loop:
            self.forget({changes})

    def declare(self, s: Expr, wish: str, plates: Plates, size: Shape | None) -> None:
        """An array that the model has no name for."""
        self.arrays[s] = Stored(self.identifier(s, wish), plates, size)

    def hand_over(self, names: Iterable[Expr], **figures: str) -> None:
        self.results = {self.arrays[s].name: s for s in names}
        own = {name: name + " + 1" * self.arrays[s].is_label for name, s in self.results.items()}
        self.line("yield {" + ", ".join(f'"{name}": {text}' for name, text in (own | figures).items()) + "}")

    def until_settled(self, tasks: Sequence[Task], rounds: int, comment: str) -> None:
        names = list(dict.fromkeys(self.arrays[s].name for task in tasks for s in task.changing))
        together = f"np.concatenate([{', '.join(f'np.ravel({name})' for name in names)}])"
        self.forget(names)
        self.options["rounds"] = rounds
        with self.block("for _ in range(rounds)"):
            self.line(f"old = {together}")
            for task in tasks:
                self.update(task, comment)
            with self.block(f"if not (np.abs({together} - old) > 1e-12 * np.abs(old) + 1e-15).any()"):
                self.line("break")

    def forget(self, changed: Collection[str]) -> None:
        self.tables = {key: found for key, found in self.tables.items() if found[1].isdisjoint(changed)}

    @contextlib.contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(opening + ":")
        self.depth += 1
        yield
        self.depth -= 1

    def kept(self, e: Expr, code: Code) -> Code:
        is_whole = type(e) is sp.Sum and e not in self.named
        if not (e.is_Function or type(e) is Inverse or is_whole) or not code.axes or _words(code.text) & self.moving:
            return code
        if code.text not in self.identifiers:
            inner = next((s.base.name for s in walk(e) if s.is_Indexed), "")
            self.top.append(f"{self.identifier(code.text, f'{type(e).__name__.lower()}_{inner}')} = {code.text}")
        return code._replace(text=self.identifiers[code.text], binding=ATOM)

    def stored(self, e: Expr, scope: Scope) -> tuple[Stored, Sequence[Expr]]:
        if not isinstance(e, Name):
            return self.arrays[unindexed(e)], indices_of(e)
        table, indices = (
            (e.general, e.indices) if isinstance(e, Table) else (Table.made(e.label, e.value, e.kind, ()), ())
        )
        if self.loop is None or self.loop.task.changing.isdisjoint(free(table)):
            return self._table(table, {}), indices
        if (
            table.omitted
            and set(indices[-table.omitted :]) & self.loop.scope.keys()
            and (total := self._running(table))
        ):
            return total, indices[: -table.omitted]
        fixed = {own: scope[i] for own, i in zip(table.indices, indices) if i in self.loop.scope}
        return self._table(table, fixed, True), [i for own, i in zip(table.indices, indices) if own not in fixed]

    def _table(self, table: Table, fixed: Scope, in_loop: bool = False) -> Stored:
        """Over its indices but the `fixed` ones. In a loop, it is computed beforehand unless the loop changes it."""
        key = table, tuple(fixed)
        if key not in self.tables:
            plates = Plates(p for p in table.plates if p.i not in fixed)
            with self._before_loop(not in_loop):
                scope, axes = self.over(plates, fixed)
                self.named.add(table.value)
                text = self.matrix(table.value, scope, axes).text
                name = self.identifier(key, "_".join([table.label, "".join(i.name for i in plates.indices)]).strip("_"))
                if _words(text) & self.moving:
                    self.moving.add(name)
                    self.line(f"{name} = {text}")
                elif f"{name} = {text}" not in self.top:
                    self.top.append(f"{name} = {text}")
            sources = frozenset(self.arrays[s].name for s in free(table) if s in self.arrays)
            self.tables[key] = Stored(name, plates, shape(table)), sources
        return self.tables[key][0]

    @contextlib.contextmanager
    def _before_loop(self, wanted: bool = True) -> Iterator[None]:
        loop, saved = self.loop, (self.body, self.depth)
        if loop and wanted:
            self.body, self.depth, self.loop = loop.before, loop.depth, None
        yield
        (self.body, self.depth), self.loop = saved, loop

    def _running(self, table: Table) -> Stored | None:
        """The sum over all the members, from which the loop takes each one's own terms while it is updated."""
        loop, piece = self.loop, piece_of(table.value)
        assert loop
        own, left_out = Plates(table.plates[: -table.omitted]), table.indices[-table.omitted :]
        whole = piece._replace(mask=tuple(r for r in piece.mask if not depends(r.expr, left_out)))
        if any(isinstance(e, (Name, sp.Sum)) and depends(e, loop.task.changing) for e in walk(whole.body)):
            return None
        if table not in loop.running:
            with self._before_loop():
                scope, axes = self.over(own, {})
                name = self.identifier(
                    (table, "all"), "_".join([table.label, "".join(i.name for i in own.indices)]).strip("_")
                )
                self.moving.add(name)
                self.line(f"{name} = 1.0 * {self.matrix(whole.total(), scope, axes).within(PRODUCT)}")
            loop.running[table] = stored = Stored(name, own, shape(table))
            loop.changes += self._own_terms(stored, whole, loop)
        return loop.running[table]

    def _own_terms(self, total: Stored, whole: Piece, loop: _Loop) -> list[tuple[str, str]]:
        """Each place in the total that the loop's member adds to, and what it adds."""
        at, found = indices_of(loop.task.t), []
        whole = Piece(Plates((*total.plates, *whole.plates)), whole.mask, whole.body).apart(free_in(at))
        own, whole = (
            Plates(whole.plates[: len(total.plates)]),
            whole._replace(plates=Plates(whole.plates[len(total.plates) :])),
        )
        facts = within(Piece(Plates((*loop.task.plates, *own)), (), ONE), self.setting.facts)
        places = [s.indices[: len(at)] for s in whole.members(loop.task.changing)]
        for piece in all_settled((p for p, chosen in readings(whole, places, at) if chosen), facts):
            indices = list(own.indices)
            for k, i in enumerate(own.indices):
                if r := next((r for r in piece.mask if r.sign == NULL and solved_for(r, i) is not None), None):
                    indices = [put(e, {i: solved_for(r, i)}) for e in indices]
                    piece = piece._replace(mask=tuple(s for s in piece.mask if s != r)).put({i: indices[k]})
            scope, _ = self.over([p for p in own if p.i in indices], loop.site)
            target = self.member(total, indices, scope)
            value = self.code(resolved(piece.total(), facts), scope)
            value = value.renamed({value.row: target.row, value.column: target.column})
            found.append((target.text, value.along(target.axes).text))
        return found

    def update(self, task: Task, comment: str = "") -> None:
        looped, stride, along = schedule(task)
        names = {self.arrays[s].name for s in task.changing}
        if comment:
            self.line(f"# {self.arrays[unindexed(task.t)].name}: {comment}")
        if looped:
            self._in_loop(task, looped, names)
            return
        scope, axes = self.over(task.plates, {})
        if stride == 1:
            task.write(Site(self, task, scope, axes))
            return
        self.forget(names)
        with self.block(f"for start in range({stride})"):
            task.write(
                Site(self, task, scope, axes, f"[{':, ' * axes.index(scope[along].code.axes[0])}start::{stride}]")
            )

    def _in_loop(self, task: Task, looped: Plates, names: set[str]) -> None:
        scope, openings, left = dict[Expr, Place](), list[str](), list(looped)
        while left:
            plate = left.pop(0)
            if flat_at([plate, *left[:1]]) is not None:
                letter, inner = self.identifier("token", "token"), left.pop(0)
                scope[plate.i], scope[inner.i] = self.tokens(inner.hi.base, plate.hi, letter)
                count = f"len({self.flat(inner.hi.base).group})"
            else:
                letter, count = self.identifier(plate.i, plate.i.name), self.code(plate.count, scope).text
                scope[plate.i] = Place(Code(letter), plate.lo, plate.hi)
            openings.append(f"{INDENT * (self.depth + len(openings))}for {letter} in range({count}):")
            self.moving.add(letter)
        site, axes = self.over(task.plates.without(looped), scope)
        self.forget(names)
        loop = self.loop = _Loop(task, scope, site, self.body, self.depth)
        self.body, self.depth = [], self.depth + len(openings)
        task.write(Site(self, task, site, axes))
        less_own, with_own = ([f"{INDENT * self.depth}{a} {sign}= {b}" for a, b in loop.changes] for sign in "-+")
        self.body, self.depth, self.loop = [*loop.before, *openings, *less_own, *self.body, *with_own], loop.depth, None
        self.forget(names)

    def function(self, name: str, summary: str) -> Function:
        """The finished code. Its arguments are `rng`, if it draws, and the names that it reads before it sets them."""
        flats = []
        for sizes, (group, place, starts) in self.flats.items():
            n = self.arrays[sizes].name
            flats += [
                f"{group} = np.repeat(np.arange(len({n})), {n})",
                f"{starts} = np.cumsum({n}) - {n}",
                f"{place} = np.arange(len({group})) - {starts}[{group}]",
            ]
        used = _read_first((*flats, *self.top, *self.body))
        arguments = {s: stored for s, stored in self.arrays.items() if stored.name in used - {"value"}}
        copies = [
            f"{a.name} = np.array({a.name}{', float' * (s not in self.setting.facts.integers)}){' - 1' * a.is_label}"
            for s, a in arguments.items()
            if a.is_label or a.name in self.in_place
        ]
        notes = [
            summary,
            "",
            "Arrays are NumPy's, and labels are given and yielded from 1." + " Ragged arrays are flat." * bool(flats),
        ]
        lines = [f'"""{notes[0]}', *notes[1:], '"""', *copies, *flats, *self.top, *self.body]
        for changed in self.in_place:  # what is handed over must not change afterwards
            lines = [re.sub(rf'("{changed}": {changed})(?=[,}}])', r"\1.copy()", line) for line in lines]
        takes = (
            ["rng"] * ("rng" in used)
            + [s.name for s in arguments.values()]
            + [f"{k}={x}" for k, x in self.options.items()]
        )
        header = f"def {name}({', '.join(takes)}):"
        source = _with_helpers("\n".join([header, *[INDENT * bool(line) + line for line in lines]]))
        return Function(name, source, arguments, self.results)


@dataclass
class _Loop:
    task: Task
    scope: Scope  # of the indices that it runs over
    site: Scope  # and of the member's other indices
    before: list[str]
    depth: int
    running: dict[Table, Stored] = field(default_factory=dict)
    changes: list[tuple[str, str]] = field(default_factory=list)


class Function(NamedTuple):
    name: str
    source: str
    arguments: dict[Expr, Stored]
    results: dict[str, Expr]

    def __call__(self, values: Mapping[Expr, Any], rng: Any = None, **options: int) -> Iterator[dict[Any, Any]]:
        given = {stored.name: values[s] for s, stored in self.arguments.items()} | options
        function = _compiled(self.source)[self.name]
        for state in function(**given, **({"rng": rng} if "rng" in inspect.signature(function).parameters else {})):
            yield {self.results.get(name, name): value for name, value in state.items()}


@functools.lru_cache(maxsize=64)
def _compiled(source: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(compile(source, "<derived code>", "exec"), names)  # the text is ours alone: see `indexing`
    return names


def _is_label(v: Variable) -> bool:
    return v.span.discrete and not shape(v.symbol) and INFINITE.isdisjoint(v.span[1:3])


def _words(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w.\"])[A-Za-z]\w*", re.sub(r"#.*|\"[^\"]*\"", "", text)))


def _read_first(lines: Iterable[str]) -> set[str]:
    found, assigned = set[str](), set[str]()
    for line in lines:
        target = re.match(r"\s*(\w+) = (.*)", line)
        found |= _words(target[2] if target else line) - assigned
        assigned |= {target[1]} if target else set()
    return found


def _with_helpers(text: str) -> str:
    """With the functions that it calls, and its imports."""
    functions = {name: f for name, f in vars(helpers).items() if inspect.isfunction(f)}
    parts, done = [text], set[str]()
    while wanted := sorted(_words("\n".join(parts)).intersection(functions) - done):
        parts += [
            re.sub(r"(: | -> )(Array|Generator|Function|Size|bool)\b", "", inspect.getsource(functions[name])).strip()
            for name in wanted
        ]
        done.update(wanted)
    modules = ", ".join(sorted(_words("\n".join(parts)) & {"special", "optimize"}))
    return "\n\n\n".join(["import numpy as np" + f"\nfrom scipy import {modules}" * bool(modules), *parts]) + "\n"
