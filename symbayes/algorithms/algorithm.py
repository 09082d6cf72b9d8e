"""What the three algorithms share: a page, a derivation for each name, and code that is checked before it is used."""

from __future__ import annotations

import contextlib
import functools
import numbers
import pickle
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from tqdm import tqdm

from symbayes.algebra.build import exp
from symbayes.algebra.constants import ZERO
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import frozen, unindexed
from symbayes.algorithms.checks import check_code
from symbayes.algorithms.inputs import Arrays, arbitrary, as_arrays, first_chances
from symbayes.algorithms.program import Function, Program, Task
from symbayes.algorithms.tasks import moving_inside
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import DoesNotExist, ModelError
from symbayes.joint.joint import Joint
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point
from symbayes.probability.setting import Setting
from symbayes.probability.updates import Update
from symbayes.questions.asking import Question, answered
from symbayes.steps.display import term
from symbayes.steps.step import Item, Pair, Span, Text, say
from symbayes.syntax.letters import key_of

SETTLING = 3  # passes over the other unknowns, while the labels keep the values that they start with


class Algorithm(Mapping[str, Derivation]):
    """A subclass derives the updates, gives the task that each comes to, and writes the loop over them."""

    title: str
    shields_logs = False

    def __init__(self, joint: Joint, check: bool, *asked: Any) -> None:
        self._recipe = joint, check, *asked
        self._parts: dict[str, Callable[[], Derivation]] = {}
        self._updates: list[Update] = []
        self._settlers: dict[frozenset[Expr], Function] = {}
        self.whole = answered(self.title, Setting.of(joint, check), self._derive, *asked)
        self.setting, self.report = self.whole.setting, self.whole.report

    def _derive(self, q: Question, *asked: Any) -> Answer:
        raise NotImplementedError

    def _tasks(self) -> list[Task]:
        """One for each update, and then any others."""
        raise NotImplementedError

    def _write(self, program: Program) -> None:
        """The body of the loop."""
        raise NotImplementedError

    def _at_start(self, given: Container[Expr]) -> list[Task]:
        """What has to follow from the first values, before any update."""
        return []

    def __getitem__(self, name: Any) -> Derivation:
        return self._parts[key_of(name) if name not in self._parts else name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return _derived_again, (type(self), frozen(self._recipe))

    def latex(self, **options: Any) -> str:
        return self.whole.latex(**options)

    def markdown(self, **options: Any) -> str:
        return self.whole.markdown(**options)

    def text(self, **options: Any) -> str:
        return self.whole.text(**options)

    def record(self, **options: Any) -> dict[str, Any]:
        return self.whole.record(**options)

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def code(self) -> str:
        """A stand-alone NumPy generator, which yields the state at each iteration. `run` runs this very text."""
        return self._function.source

    def _keep(self, q: Question, u: Update, opening: Sequence[Item], since: int, answer: Answer) -> None:
        """The update whose steps are those `since` a place, as a derivation of its own."""
        whole = u.member.plates and not any(i.is_Integer for i in u.t.indices) or not u.t.is_Indexed
        key = unindexed(u.t).name if whole else str(u.t)
        items, setting = (*opening, *q.items[since:]), replace(q.setting, member=u.member.plates)
        self._parts[key] = functools.cache(partial(Derivation, q.items[since].title, items, answer, setting))  # type: ignore[union-attr]
        self._updates.append(u)

    @cached_property
    def tasks(self) -> list[Task]:
        found = self._tasks()
        if self.setting.check:
            check_code(self.setting, found, self.shields_logs)
        return found

    @cached_property
    def unknowns(self) -> list[Expr]:
        return list(dict.fromkeys(unindexed(u.t) for u in self._updates))

    def _program(self, tasks: Iterable[Task]) -> Program:
        return Program(self.setting, {s for task in tasks for s in task.changing}, self.shields_logs)

    @cached_property
    def _function(self) -> Function:
        program = self._program(self.tasks)
        with program.block("while True"):
            self._write(program)
        return program.function(type(self).__name__.lower(), f"{self.title}. Each item is the state at one iteration.")

    def _once(self, tasks: Sequence[Task]) -> Function:
        program = self._program(tasks)
        for task in tasks:
            program.update(task)
        program.hand_over(dict.fromkeys(s for task in tasks for s in task.changing))
        return program.function("once", "One pass.")

    def _started(self, rng: np.random.Generator, point: Point) -> Arrays:
        """With a value for each unknown that the point lacks: labels from the data, and the rest to suit them."""
        space, given = self.setting.space, frozenset(point).intersection(self.unknowns)
        values = as_arrays(space, point)
        for u in (u for u in self._updates if u.is_listed and unindexed(u.t) not in values):
            lo, hi = (int(Floats(point).value(end)) for end in u.span[1:3])
            chances = first_chances(rng, self.setting, unindexed(u.t), hi - lo + 1, point)
            values |= self._with_chances(rng, u, chances, lo)
        if given not in self._settlers:
            self._settlers[given] = self._once(self._settling(given))
        for function in (self._settlers[given], self._function):
            values |= {s: arbitrary(rng, space, s, point) for s in function.arguments if s not in values}
            if function is not self._function:
                values |= next(function(values, rng))
        return values

    def _settling(self, given: frozenset[Expr]) -> list[Task]:
        """Labels follow any values that are given, and then the other unknowns follow the labels again."""
        left = [(u, task) for u, task in zip(self._updates, self.tasks) if unindexed(u.t) not in given]
        labels, others = ([task for u, task in left if u.is_listed == side] for side in (True, False))
        plain = [u for u, _ in left if not (u.is_listed or shape(u.t))]
        inside = [
            moving_inside(u)
            for u in (*[replace(u, span=u.member.span, log_kernel=ZERO) for u in plain], *plain[::-1], *plain)
        ]
        fitting = others * SETTLING * bool(labels)
        return [*inside, *self._at_start(given), *fitting, *[*labels, *fitting] * bool(given)]

    def _with_chances(self, rng: np.random.Generator, u: Update, chances: Any, lo: int) -> Arrays:
        raise NotImplementedError


def _derived_again(kind: type[Algorithm], recipe: bytes) -> Algorithm:
    return kind(*pickle.loads(recipe))


def labels_last(updates: Iterable[Update]) -> list[Update]:
    """So that the other unknowns first follow the labels that a run starts with."""
    return sorted(updates, key=lambda u: u.is_listed)


def for_each(u: Update, text: Text) -> Text:
    """A line of an algorithm's box."""
    spans = [Span(*plate, True) for plate in u.member.plates]
    return say("{}, for {}.", text, spans) if spans else say("{}.", text)


def chances_of(u: Update, head: str) -> Pair:
    """Of a label's values."""
    assert u.values
    weight = u.member.name("rho", exp(u.log_kernel), u.values)
    return Pair(term(head, [Pair(u.t, "=", u.values.i)], (), weight), "∝", weight)


def comment(u: Update) -> str:
    return u.law.name if u.law else "each value in turn" if u.is_listed else "as derived"


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise ModelError(f"`{name}` must be a whole number, {least} or more, not {value!r:.40}")
    return int(value)


def generator(seed: Any) -> np.random.Generator:
    return np.random.default_rng(
        seed if seed is None or isinstance(seed, np.random.Generator) else whole_number("seed", seed, 0)
    )


def progress(count: int, unit: str, known: bool = True) -> Iterable[int]:
    """On a terminal, once a run has taken a second."""
    steps = range(count)
    return tqdm(steps if known else (k for k in steps), unit=f" {unit}", delay=1, leave=False, disable=None)


@contextlib.contextmanager
def watched() -> Iterator[None]:
    """NumPy's complaints, as one of ours."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (FloatingPointError, ZeroDivisionError, np.linalg.LinAlgError, ValueError, OverflowError) as trouble:
        raise DoesNotExist(
            f"the run broke down (NumPy says: {str(trouble).lower()}): a component may be empty or have collapsed, "
            "a distribution may be improper, or the start may be impossible; try proper priors, or another start"
        ) from None


def caution(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=4)
