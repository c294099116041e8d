# How much of the collapse with density is only weaker edges, and what do adaptive procedures win back?
title: Is the collapse with density only weaker edges?
seed: 2025
variables: 20
density: {start: 0.1, stop: 0.9, count: 9}
generator: [dominant_diagonal, {name: fixed_strength, strength: 0.1}]
models: 500
sample_size: 300
network: partial
procedure: [SI, BH, storey, BKY, oracle_BH]
