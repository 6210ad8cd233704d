"""What a run keeps on disk: iteration folders and the trial cache."""
