"""Tells you whether an edit to a Claude Code skill broke anything, and which lines did it."""

__version__ = "0.1.0"
