"""The methods paragraph of `select`."""
