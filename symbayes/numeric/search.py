"""Hypothesis strategies built from the facts, and the search for a small counterexample."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from symbayes.numeric.scope import Point
from symbayes.numeric.space import Space, described, round_picker

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_home = threading.Lock()


def values_for(space: Space) -> SearchStrategy[dict[str, Any]]:
    """Plain numbers that meet the facts, by name."""
    return strategy(space).map(lambda point: described(point, space.symbols))


def strategy(space: Space) -> SearchStrategy[Point]:
    """Points that meet the facts, in round numbers."""
    from hypothesis import assume
    from hypothesis import strategies as st

    @st.composite
    def points(draw: st.DrawFn) -> Point:
        pick = round_picker(lambda count: draw(st.integers(0, count - 1)))
        for _ in range(5):
            point = space.draw(pick)
            if point is not None:
                return point
        assume(False)
        raise AssertionError("assume(False) returned")

    return points()


def smallest(space: Space, fails: Callable[[Point], bool], examples: int) -> Point | None:
    """The simplest point that Hypothesis finds at which `fails`, if any."""
    import hypothesis
    from hypothesis import configuration, errors

    def search() -> Point | None:
        settings = hypothesis.settings(
            max_examples=examples, database=None, derandomize=True, deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck), verbosity=hypothesis.Verbosity.quiet,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        )  # fmt: skip
        try:
            with np.errstate(all="ignore"):
                return hypothesis.find(strategy(space), fails, settings=settings)
        except (errors.NoSuchExample, errors.Unsatisfiable):
            return None

    # Hypothesis writes caches to a process-wide home, and refuses to run inside one of its own tests' threads.
    with _home, tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        before = getattr(configuration, "__hypothesis_home_directory", None)
        configuration.set_hypothesis_home_dir(folder)
        try:
            return thread.submit(search).result()
        finally:
            configuration.set_hypothesis_home_dir(before)
