"""Graph families, matrix generators, distributions and targets."""
