"""Whether a run can work here."""
