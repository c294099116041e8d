"""A dataset as a pilot study, and the generator `fitted`."""
