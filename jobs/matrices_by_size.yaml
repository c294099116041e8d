# Figure 5 of Achard, Gannaz and Polisano.
title: Random matrices as the graph grows
seed: 2022
variables: [10, 20, 30, 40, 51, 60, 80, 100]
density: [0.1, 0.2, 0.3, 0.5]
graph: [erdos_renyi, barabasi_albert, watts_strogatz, stochastic_block]
generator: cordoba
models: 50
matrices_per_graph: 10
