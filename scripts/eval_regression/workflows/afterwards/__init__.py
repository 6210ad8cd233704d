"""What can be done with a finished comparison: report it again, accept a regression, or overrule a grade."""
