"""Turning a transcript into a grade for each assertion."""
