"""`run` and `blame`: a list of targets, each of which goes through the same stages."""
