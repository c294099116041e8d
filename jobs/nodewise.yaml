# The errors of the two tests for n < N, on the models of the R package huge.
title: Tests for fewer rows than variables
seed: 2026
variables: [100, 200]
degree: [0, 3]
graph: [erdos_renyi, {name: band, width: 1}, {name: hub, hubs: 1}]
generator: {name: diagonal_shift, weight: 0.3, floor: 0.2}
models: 100
replicates: 10
sample_size: [50, 100]
network: [partial_desparsified, partial_gfc]
procedure: BH
