# Figures 1 and 2 of Achard, Gannaz and Polisano.
title: Random matrices on graphs of 51 nodes
seed: 2022
variables: 51
density: [0.1, 0.5]
graph: [erdos_renyi, barabasi_albert, watts_strogatz, stochastic_block]
generator: cordoba
models: 50
matrices_per_graph: 10
