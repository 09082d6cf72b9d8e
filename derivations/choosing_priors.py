"""Four ways to a prior: conjugacy, invariance, maximum entropy, and asking an expert."""

import sympy as sp

import symbayes as sb

p, x, n, a, b, m, v = sp.symbols("p x n a b m v")
binomial = sb.Model({x: sb.Binomial(n, p)})

notes = sb.Document("Choosing a prior")
notes.heading("Conjugate priors")
notes.add(binomial.exponential_family(p), binomial.sufficient_statistics(p), binomial.conjugate_prior(p))
notes.add(sb.Model({p: sb.Beta(a, b), x: sb.Binomial(n, p)}).conjugacy())

notes.heading("Laplace's and Jeffreys' priors")
notes.text(
    "A prior that is flat in one parameter is not flat in another. Jeffreys' rule does not depend on that choice."
)
notes.add(binomial.invariance(p, sp.log(p / (1 - p)), name="eta"))
notes.add(sb.Model({p: sb.LaplacePrior(), x: sb.Binomial(n, p)}).posterior(), detail="result")
notes.add(sb.Model({p: sb.Jeffreys(), x: sb.Binomial(n, p)}).posterior(), detail="result")

notes.heading("Maximum entropy")
notes.add(sb.max_entropy(x, a, b), sb.max_entropy(x, 0, sp.oo, moments={x: m}))
notes.add(sb.max_entropy(x, -sp.oo, sp.oo, moments={x: m, (x - m) ** 2: v}))
notes.add(sb.max_entropy(x, 0, sp.oo, moments={x: m}, discrete=True))
notes.heading("Entropy and divergence")
notes.add(sb.entropy(sb.Normal(m, var=v)), sb.kl_divergence(sb.Exponential(rate=a), sb.Exponential(rate=b)))

notes.heading("Assessment")
notes.text("An expert states a mean and a variance, or else two quantiles.")
notes.add(sb.assess(sb.Beta, mean=m, variance=v), sb.assess(sb.Beta, quantiles={0.05: 0.1, 0.95: 0.4}))

if __name__ == "__main__":
    print(notes)
