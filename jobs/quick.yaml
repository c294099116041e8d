# A small version of the paper's study, which takes seconds.
seed: 2025
variables: 20
density: {start: 0.1, stop: 0.9, count: 5}
models: 20
sample_size: 100
replicates: 20
