"""Tells you whether an edit to a Claude Code skill broke anything, and which lines did it."""

import sys

from eval_regression.moved import MovedModules

__version__ = "0.1.0"

sys.meta_path.append(MovedModules())
