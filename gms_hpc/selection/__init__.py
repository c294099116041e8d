"""From samples to edges: preprocessing, networks that test each pair, and procedures that select among the pairs."""
