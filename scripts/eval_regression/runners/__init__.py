"""The ways to carry out one trial."""
