"""The commands that read or add to suites, and run no trial."""
