"""Checked, typeset derivations for Bayesian statistics.

The public names are loaded on first use, so that `symbayes --help` imports no SymPy.
"""

from __future__ import annotations

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": "SymbayesError ModelError DoesNotExist NoClosedForm CheckFailed",
    "model": "Model",
    "derivation.derivation": "Derivation",
    "distributions.vector": "MultivariateNormal MultivariateT Wishart InverseWishart Dirichlet Categorical Multinomial",
    "questions.hypotheses": "bayes_rule bayes_filter",
    "questions.entropy": "entropy kl_divergence max_entropy",
    "questions.assessment": "assess",
    "documents.document": "Document",
    "documents.figures": "plot plot_update plot_interval plot_approximation",
    "notes.verify": "verify",
    "numeric.check": "Verdict",
    "render.style": "Style",
    "algebra.nodes": "SampleMax SampleMin",
    "distributions.family": "Distribution",
    "distributions.scalar": (
        "Normal LogNormal HalfNormal Uniform Beta BetaPrime Gamma Exponential InverseGamma ChiSquared StudentT Cauchy "
        "Laplace Logistic Pareto Weibull Rayleigh InverseGaussian VonMises Bernoulli Binomial Poisson Geometric "
        "NegativeBinomial BetaBinomial DiscreteUniform Density Mass Proportional ProportionalMass Flat Jeffreys LaplacePrior"
    ),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'symbayes' has no attribute {name!r}")
    return getattr(importlib.import_module(f"symbayes.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
