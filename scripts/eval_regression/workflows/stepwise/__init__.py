"""Conducting any job in steps, inside Claude Code."""
