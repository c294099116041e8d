# The density study of Kostylev and Kalyagin, in full.
title: How the density of a graph limits its identification
seed: 2025
variables: 20
density: {start: 0.1, stop: 0.9, count: 20}
graph: erdos_renyi
generator: dominant_diagonal
models: 500
distribution: gaussian
sample_size: [40, 100, 300]
replicates: 100
network: [partial, pearson, fechner, kendall]
procedure: [SI, B, H, BH, BY]
alpha: 0.05
