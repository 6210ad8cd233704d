"""Running case folders through `claude plugin eval`, and reading what it prints."""
