"""From what the user asked for to the versions and cases of a job."""
