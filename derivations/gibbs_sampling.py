"""Where the posterior has no formula, its full conditionals may still have one."""

import sympy as sp

import symbayes as sb

mu, v, m, s, a, b, n, i = sp.symbols("mu v m s a b n i")
y = sp.IndexedBase("y")
model = sb.Model({mu: sb.Normal(m, sd=s), v: sb.InverseGamma(a, b), y[i]: sb.Normal(mu, var=v).over((i, 1, n))})

notes = sb.Document("Towards Markov chain Monte Carlo")
notes.text("With independent priors on the mean and the variance, a Gibbs sampler draws from these two in turn.")
notes.add(model.gibbs())

if __name__ == "__main__":
    print(notes)
