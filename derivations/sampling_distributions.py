"""Functions of random variables, and the statistics of a sample."""

import symbayes as sb

notes = sb.Document("Sampling distributions")
notes.heading("The square of a normal variable")
notes.add(sb.Model.parse("z ~ Normal(0, sd=1)").distribution("z^2"))

notes.heading("The sum of two uniform variables")
notes.add(sb.Model.parse("x ~ Uniform(0, 1); y ~ Uniform(0, 1)").distribution("x + y"))

notes.heading("A count, given the total")
notes.add(sb.Model.parse("x ~ Poisson(lambda); y ~ Poisson(mu)").distribution("x", given=["x + y == t"]))

waits = sb.Model.parse("x[i] ~ Exponential(rate=lambda) for i in 1..n")
notes.heading("Waiting times")
notes.add(waits.mgf("x"))
notes.add(waits.distribution("x_bar"))
notes.add(waits.distribution("min(x[i] for i in 1..n)"))

normal = sb.Model.parse("x[i] ~ Normal(mu, sd=sigma) for i in 1..n; assume n >= 2")
notes.heading("Student's statistic")
notes.add(normal.distribution("(x_bar - mu)/sqrt(sum((x[i] - x_bar)^2 for i in 1..n)/(n*(n - 1)))", name="t"))

if __name__ == "__main__":
    print(notes)
