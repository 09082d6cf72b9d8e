"""Hypothesis strategies built from the facts, and the search for a small counterexample."""

from __future__ import annotations

import math
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from symbayes.numeric.scope import Point
from symbayes.numeric.space import Space

# Simplest first, so that a counterexample shrinks towards them.
SHARES = (0.5, 0.25, 0.75, 0.2, 0.8, 0.4, 0.6, 0.1, 0.9, 0.3, 0.7, 0.05, 0.95)
GAPS = (1, 2, 3, 0.5, 4, 5, 1.5, 2.5, 10, 0.25, 0.75, 7, 20)
REALS = (0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, -1.5, 5, -5, 10, -10, 0.25)
_home = threading.Lock()


def strategy(space: Space) -> Any:
    """Points that meet the facts, in round numbers."""
    from hypothesis import assume
    from hypothesis import strategies as st

    @st.composite
    def points(draw: Any) -> Point:
        def pick(lo: float, hi: float, integer: bool) -> float:
            if integer:
                if math.isinf(lo):
                    return min(hi, 0) + draw(st.integers(-8, int(min(hi - min(hi, 0), 8))))
                return lo + draw(st.integers(0, int(min(hi - lo, 8))))
            if math.isfinite(hi - lo):
                return round(lo + (hi - lo) * draw(st.sampled_from(SHARES)), 12) if lo < hi else lo
            if math.isfinite(lo) or math.isfinite(hi):
                gap = draw(st.sampled_from(GAPS))
                return round(lo + gap if math.isfinite(lo) else hi - gap, 12)
            return draw(st.sampled_from(REALS))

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
