"""One folder for each job. The modules beside them are what all jobs share."""
