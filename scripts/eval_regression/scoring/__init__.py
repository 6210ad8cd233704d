"""One version's quality: marks, rates, the comparison with the last score, and where scores are kept."""
