"""The mean of a normal sample whose variance is known."""

import sympy as sp

import symbayes as sb

m, mu, s, sigma0, n, i = sp.symbols("m mu s sigma0 n i")
x = sp.IndexedBase("x")
model = sb.Model({m: sb.Normal(mu, sd=s), x[i]: sb.Normal(m, sd=sigma0).over((i, 1, n))})
example = {"mu": 0, "s": 1, "sigma0": 2, "n": 10, "x_bar": 1.8}

notes = sb.Document("The normal mean")
notes.heading("From prior to posterior")
notes.add(model.posterior().limit(s, sp.oo))
notes.figure(sb.plot_update(model, m, **example), "The posterior lies between the prior and the likelihood.")
notes.heading("A credible interval")
notes.text("As the prior flattens, the interval becomes the usual confidence interval, and is a probability too.")
notes.add(model.interval(m).limit(s, sp.oo).worked(sigma0=2, n=10, x_bar=1.8))
notes.figure(sb.plot_interval(model, m, **example), "The central 95% of the posterior.")

if __name__ == "__main__":
    print(notes)
