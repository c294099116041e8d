"""The figures of `select` and `power`."""
