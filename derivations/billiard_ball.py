"""Bayes's billiard ball: a uniform prior on a binomial probability."""

import sympy as sp

import symbayes as sb

p, x, n, alpha, beta = sp.symbols("p x n alpha beta")
rolls = sb.Mass(sp.binomial(n, x) * p**x * (1 - p) ** (n - x), 0, n)
billiard = sb.Model({p: sb.Uniform(0, 1), x: rolls})
days = 6000 * 365

notes = sb.Document("The billiard ball")
notes.heading("Every count is equally likely")
notes.text("A first ball stops at $p$. Of $n$ more, $x$ stop to its left.")
notes.add(billiard.marginal(), billiard.posterior())
notes.figure(sb.plot_update(billiard, p, n=10, x=3), "Three of ten balls stopped to the left.")
notes.heading("The rule of succession")
notes.text(
    "The next ball stops to the left with probability equal to the posterior mean. Laplace put in 6000 years of sunrises."
)
notes.add(billiard.mean(p).worked(n=days, x=days, digits=8))
notes.heading("Bayes's own question")
notes.add(billiard.prior_moments())
notes.heading("Maximum likelihood")
notes.text("The estimate is 0 after no success, where the posterior mean is still positive.")
notes.add(billiard.mle(p))

general = sb.Model({p: sb.Beta(alpha, beta), x: sb.Binomial(n, p)})
notes.heading("A Beta prior")
notes.add(general.posterior(), general.map(p))
notes.heading("The shortest interval")
notes.add(general.hdi(p).worked(alpha=1, beta=1, n=10, x=3))

if __name__ == "__main__":
    print(notes)
