"""Reading the results that other tools saved."""
