"""The example that `eval-regression demo` runs: a skill, a bad edit and a scripted agent."""
