"""The study: its file, its schema, its grid and its random streams."""
