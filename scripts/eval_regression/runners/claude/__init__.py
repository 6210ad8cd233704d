"""All that is particular to Claude Code as the agent."""
