"""Bounds far above real use, beyond which input is refused instead of exhausting the machine."""

MIB = 1024 * 1024

SUITE_FILE_BYTES = 32 * MIB
CASES = 20_000
ASSERTIONS = 1000  # in one list of one case
NESTING = 100
YAML_NODES = 500_000  # counted with every alias expanded
VERSION_BYTES = 256 * MIB
FIXTURE_BYTES = 256 * MIB  # all the fixtures of one suite
OUTPUT_BYTES = 32 * MIB
"""What an agent or a judge prints in one trial; the files that an agent writes have as much again."""
WAYS_TO_A_LINK = 1000  # folders that each link twice to the next would otherwise double a walk at every level
PATTERN_EXPANSION = 200_000  # the size of a pattern with its counted repeats written out
PATTERN_SECONDS = 2.0
