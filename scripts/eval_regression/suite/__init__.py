"""Suites, cases and assertions, with one reader per format. Dialects end here."""
