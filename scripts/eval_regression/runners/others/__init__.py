"""Codex, Gemini CLI and OpenCode as the agent. `agent.py` has what they share, and each has a module."""
