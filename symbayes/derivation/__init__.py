"""A finished derivation: its steps, its result, and what can be done with them."""
