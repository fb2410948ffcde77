"""Models with random effects: their fits, and the proofs that one of them is best."""
