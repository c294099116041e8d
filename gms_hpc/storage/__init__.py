"""The result file: its format, and resuming, growing and merging it."""
