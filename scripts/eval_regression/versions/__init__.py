"""The target, its versions as git knows them, and what changed between two of them."""
