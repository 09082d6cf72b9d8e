"""A normal hierarchy, with the coaching experiments of Rubin (1981, Journal of Educational Statistics 6, 377-401)."""

import symbayes as sb

model = sb.Model.parse("""
    mu ~ Flat()
    tau ~ Flat(0, oo)
    theta[j] ~ Normal(mu, sd=tau) for j in 1..J
    y[j] ~ Normal(theta[j], sd=sigma[j]) for j in 1..J
""")
data = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "sigma": [15, 10, 16, 11, 9, 11, 10, 18]}
sampler = model.gibbs()

notes = sb.Document("The eight schools")
notes.text("Each school's effect is measured with a known standard error, and the effects share a normal distribution.")
notes.text("With these flat priors, the posterior is proper if there are three schools or more.")
notes.add(sampler)

if __name__ == "__main__":
    print(notes)
    for name, draws in sampler.run(data, seed=1, draws=5000).items():
        print(name, draws.mean(axis=(0, 1)).round(1))
