"""The probability core: a `Measure`, and the operations on it. Each returns its value together with its steps."""
