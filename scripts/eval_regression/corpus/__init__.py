"""The corpus guard: how the evals themselves changed, and whether they still cover what they must."""
