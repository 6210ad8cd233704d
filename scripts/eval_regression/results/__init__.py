"""What is known about a comparison, and the final verdict on it."""
