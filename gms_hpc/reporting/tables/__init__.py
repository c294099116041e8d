"""Tables for a terminal and for a paper."""
