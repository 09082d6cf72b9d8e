"""The Gibbs sampler: each member in turn is drawn from its full conditional."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from symbayes.algebra.build import add, neg
from symbayes.algebra.constants import INFINITE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free, unindexed
from symbayes.algorithms import helpers
from symbayes.algorithms.algorithm import (
    Algorithm,
    caution,
    chances_of,
    comment,
    for_each,
    generator,
    labels_last,
    progress,
    watched,
    whole_number,
)
from symbayes.algorithms.inputs import Arrays, array_shape, given_point
from symbayes.algorithms.program import Function, Program, Task
from symbayes.algorithms.tasks import drawing, has_draw
from symbayes.derivation.answer import Answer
from symbayes.errors import DoesNotExist, ModelError
from symbayes.joint.source import several
from symbayes.numeric.scope import Point
from symbayes.probability.network import feasible
from symbayes.probability.updates import Update, apart_from
from symbayes.questions.asking import Question
from symbayes.questions.conditional import collapsing, conditional_of
from symbayes.steps.step import Law, Procedure, Text, say
from symbayes.syntax.letters import key_of

MOST_STORED = 10**9  # numbers, over all the draws


class Gibbs(Algorithm):
    """Variables that are collapsed are drawn after each sweep, given the rest; the chain does not use them."""

    title = "Gibbs sampler"

    def _derive(self, q: Question, *asked: Any) -> Answer:
        self._net, left, collapsed = collapsing(q, *asked)
        if not left:
            raise ModelError("every unknown is collapsed, so nothing is left to sample")
        opening = list(q.items)
        for v in left:
            since, (answer, u) = len(q.items), conditional_of(q, self._net, v)
            self._keep(q, u, opening, since, answer)
        self._updates = labels_last(self._updates)
        lines = [(1, _line(u)) for u in self._updates]
        self._collapsed = collapsed[::-1]
        lines += [(1, say("If it is wanted: {}", _line(u))) for u in self._collapsed]
        first = say("Start from any possible values of {}, and repeat:", list(dict.fromkeys(v.name for v in left)))
        if improper := [v.name for v in q.joint.variables if v.improper]:
            q.aside(
                "With an improper prior on {}, proper conditionals do not show that the posterior is proper.", improper
            )
        q.heading("Algorithm")
        q.items.append(Procedure("Collapsed Gibbs sampler" if collapsed else self.title, ((0, first), *lines)))
        return Answer(None)

    def _tasks(self) -> list[Task]:
        return [drawing(u) for u in (*self._updates, *filter(has_draw, self._collapsed))]

    @cached_property
    def _drawn(self) -> list[Expr]:
        return list(dict.fromkeys(unindexed(task.t) for task in self.tasks))

    def _write(self, program: Program) -> None:
        for task, u in zip(self.tasks, (*self._updates, *filter(has_draw, self._collapsed))):
            program.update(
                task, comment(u) if has_draw(u) else "a slice step, since its conditional is no standard one"
            )
        program.hand_over(self._drawn)

    def _with_chances(self, rng: np.random.Generator, u: Update, chances: Any, lo: int) -> Arrays:
        return {unindexed(u.t): lo + helpers.draw_label(rng, np.log(np.moveaxis(chances, -1, 0)))}

    def run(
        self, data: Mapping[Any, Any], start: Mapping[Any, Any] | None = None, seed: Any = None, *, draws: int = 1000,
        chains: int = 4, warmup: int = 1000, keep: Iterable[Any] | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """For each name, or each to `keep`, an array (chain, draw, ...). Ctrl-C returns the draws so far."""
        draws, chains, warmup = map(whole_number, ("draws", "chains", "warmup"), (draws, chains, warmup), (1, 1, 0))
        point, rng = given_point(self.setting, data, start or {}, self.unknowns), generator(seed)
        stored, done = self._storage(keep, point, (chains, draws)), 0
        with watched():
            starts = [(self._started(own, point), own) for own in rng.spawn(chains)]
            running = [self._function(*begun) for begun in starts]
            try:
                for sweep in progress(warmup + draws, "sweeps"):
                    for chain, states in enumerate(running):
                        state = next(states)
                        if sweep == warmup:
                            self._require_possible(starts[chain][0] | state)
                        for s, array in stored.items() if sweep >= warmup else ():
                            array[chain, done] = state[s]
                    done += sweep >= warmup
            except KeyboardInterrupt:
                if not done:
                    raise
                caution(f"interrupted: each chain has {done} of its {draws} draws")
        for s in (s for s, array in stored.items() if not np.isfinite(array[:, :done]).all()):
            raise DoesNotExist(
                f"the draws of `{s}` are not all finite: a component may be empty under an improper prior"
            )
        return {s.name: array[:, :done] for s, array in stored.items()}

    def _storage(self, keep: Iterable[Any] | None, point: Point, size: tuple[int, int]) -> Arrays:
        space, known = self.setting.space, {key_of(s): s for s in self._drawn}
        wanted = list(known) if keep is None else list(map(key_of, several(keep)))
        for name in (name for name in wanted if name not in known):
            raise ModelError(f"`keep` cannot name `{name}`; choose from {', '.join(known)}")
        sizes = {
            s: (*size, *array_shape(space, space.plates_of(s), shape(space.member(s)), point))
            for s in map(known.__getitem__, wanted)
        }
        if sum(map(math.prod, sizes.values())) > MOST_STORED:
            raise ModelError(
                f"the draws would hold more than {MOST_STORED:,} numbers; ask for fewer, or name in `keep` those to store"
            )
        return {s: np.empty(own, int if s in space.facts.integers else float) for s, own in sizes.items()}

    @cached_property
    def _forbidden(self) -> Function:
        program = self._program(())
        program.hand_over([], count=program.code(add(*[neg(r.expr) for r in feasible(self._net)]), {}).text)
        return program.function("forbidden", "How many of the model's constraints a state breaks.")

    def _require_possible(self, state: Arrays) -> None:
        if next(self._forbidden(state))["count"]:
            raise DoesNotExist(
                "no state was reached that the model allows: the data may be impossible; if not, give a `start`"
            )


def _line(u: Update) -> Text:
    formula = unfold(
        u.log_kernel
        if u.density is None or u.is_listed
        else add(u.density, *[end for end in u.span[1:3] if end not in INFINITE])
    )
    if u.member.plates and unindexed(u.t) in free(apart_from(formula, u.t)):
        return say("{} Take one at a time, each given the latest values of the others.", _draw(u))
    return _draw(u)


def _draw(u: Update) -> Text:
    if u.values:
        return for_each(u, say("Draw {} with {}", u.t, chances_of(u, "P")))
    if has_draw(u):
        return for_each(u, say("Draw {}", Law(u.t, (), u.law) if u.law else u.through))
    return for_each(u, say("Move {} by a slice step on {}", u.t, u.head))
