"""The `agent-eval-trend` command: one file per subcommand."""
