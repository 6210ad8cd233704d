"""Cases that a model drafts from a target's rules."""
