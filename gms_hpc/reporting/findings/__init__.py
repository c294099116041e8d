"""Sentences on what a study shows, limited to what its standard errors support."""
