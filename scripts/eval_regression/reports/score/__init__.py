"""A score, for people and as JSON."""
