"""A slice of the sweep in sweep_properties.py, and tests of its reference against scipy.stats."""

import math
from functools import cache

import pytest
import sweep_properties as properties
import sweep_properties_oracle as r
from scipy import stats
from sweep import FAULTS, share_given
from sweep_oracle import NoAnswer, Unsure

SEEDS = (16, 19)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@cache
def part(seed):
    return list(properties.sweep(42, seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_value_is_wrong_and_most_are_answered(seed):
    found = part(seed)
    assert not "\n".join(f"{value.outcome} {value.line}" for value in found if value.outcome in FAULTS)
    assert share_given(found) >= 0.85, "\n".join(value.line for value in found if value.outcome == "missed")
    assert sum(value.outcome == "right" for value in found) > 0.7 * len(found)


def test_a_corrupted_answer_is_caught(monkeypatch):
    honest = properties.by_evaluate
    monkeypatch.setattr(properties, "by_evaluate", lambda *arguments: 1.001 * honest(*arguments) + 0.001)
    pairs = zip(part(SEEDS[1]), properties.sweep(6, SEEDS[1]))
    assert {after.outcome for before, after in pairs if before.outcome == "right"} == {"wrong"}


def test_the_reference_agrees_with_scipy():
    normal, square, want = r.from_scipy(stats.norm(0, 1), grade=0), r.MAPS["x^2"], stats.chi2(1)
    got = [normal.skewness(square), normal.entropy(square), normal.quantile(square, 0.9), normal.mgf(square, 0.375)]
    assert [value for value, _ in got] == pytest.approx([math.sqrt(8), want.entropy(), want.ppf(0.9), 2], rel=1e-7)


def test_the_reference_does_not_guess():
    with pytest.raises(NoAnswer):
        r.from_scipy(stats.t(2), grade=0).variance(r.SAME)
    with pytest.raises(Unsure):
        r.from_scipy(stats.bernoulli(0.5), grade=0).quantile(r.SAME, 0.5)
