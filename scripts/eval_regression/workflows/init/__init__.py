"""Writing a suite whose cases are proven to catch something."""
