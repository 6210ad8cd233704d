"""One folder for each job that asks for trials, and the commands that need none."""
