"""The public calls that need a study."""
