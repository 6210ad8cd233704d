"""Pure decisions: outcomes in, then the trials wanted next or the findings out. No I/O, no clock."""
