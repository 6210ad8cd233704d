"""The jobs that ask for trials, and the one engine that serves them."""
