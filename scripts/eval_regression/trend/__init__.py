"""Scores over time: an append-only history for each agent, and the merge gate that reads it."""
