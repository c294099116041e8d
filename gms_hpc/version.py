"""The three versions that a result file records."""

VERSION = __version__ = "0.4.0"

# The layout of the result file. Every released value stays readable.
FORMAT = 4

# Raise this only when every study would give other numbers. For less, a component has its `revisions`.
NUMBERS_VERSION = 3
# The key of a revision that is about all of a component's numbers.
ALL_METRICS = "*"
