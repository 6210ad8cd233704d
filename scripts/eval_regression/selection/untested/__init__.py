"""What a comparison will not exercise, as far as can be told before it runs."""
