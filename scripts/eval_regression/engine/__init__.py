"""Serving the trials that a job asks for: scheduling, caching and spending."""
