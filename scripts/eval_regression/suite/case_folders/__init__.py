"""Reading the case folders of `claude plugin eval`."""
