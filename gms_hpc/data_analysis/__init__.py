"""A method applied to a user's dataset: `gms_hpc.select`."""
