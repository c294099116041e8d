# Max-T against Holm as the dependence grows, after Achard, Borgnat and Gannaz.
# The pairs across two independent blocks are the nulls.
title: Max-T against Holm as the dependence grows
seed: 2027
variables: 26
graph: {name: cluster, run: 13, probability: 1, label: two blocks}
generator: {name: fixed_strength, strength: [0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 0.9], plus: 1, label: correlation within}
models: 1
replicates: 2000
sample_size: 300
network: pearson
procedure: [H, {name: max_t, step_down: false, label: max-T}, {name: max_t, label: step-down max-T}]
